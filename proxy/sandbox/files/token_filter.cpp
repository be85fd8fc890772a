#include "proxy/sandbox/files/token_filter.hpp"

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "policy/types/json.hpp"
#include "policy/types/text.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::string_view byte_order_mark = "\uFEFF";

// Names are compared in lower case, with `-` as `_`.
constexpr std::array<std::string_view, 17> secret_endings{
    "token",      "secret",        "password",    "passwd",     "passphrase", "_auth",
    "authident",  "apikey",        "api_key",     "access_key", "secret_key", "private_key",
    "privatekey", "authorization", "extraheader", "_pat",       "tokens"};

bool is_secret_name(std::string_view written) {
  if (equals_ignoring_case(written, "always-auth")) return false;  // A switch of npm's.
  std::string name = lower_case(written);
  std::ranges::replace(name, '-', '_');
  if (name.ends_with("_tokens")) return name.ends_with("access_tokens");  // Nix's; the others count a model's tokens.
  return name.ends_with(".key") ||
         std::ranges::any_of(secret_endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

// Each pattern is compiled only for a text that may match it, since every run reads these files.
void remove_logins_from_urls(std::string& text) {
  if (text.find('@') == std::string::npos || text.find("://") == std::string::npos) return;
  // A user name alone is often a token over HTTP, and never is over ssh.
  static const RE2 login(R"re((https?://)[^\s/"'<>$]+@|(://)[^\s/:"'<>$]*:[^\s/"'<>$]+@)re", RE2::Latin1);
  RE2::GlobalReplace(&text, login, R"(\1\2)");
}

bool holds_secret_setting(std::string_view line) {
  constexpr std::string_view quotes = " \t\"'";
  for (auto mark = line.find_first_of("=: \t"); mark != std::string_view::npos;
       mark = line.find_first_of("=: \t", mark + 1)) {
    std::string_view name = line.substr(0, mark);
    name = name.substr(0, name.find_last_not_of(quotes) + 1);
    const std::size_t start = name.find_last_of(" \t\"'{,") + 1;
    // A space separates only a line's first word from its value, as in .yarnrc.
    const bool is_separator = line[mark] == '=' || line[mark] == ':' || name.find_first_not_of(quotes) >= start;
    name.remove_prefix(start);
    const std::string_view value = line.substr(std::min(line.find_first_not_of("=: \t\"'\r", mark), line.size()));
    // Bundler names a login after its host, as in BUNDLE_GEMS__EXAMPLE__COM: "me:password", and curl's is `user`.
    const bool may_be_login = (name.starts_with("BUNDLE_") && name.find("__") != std::string_view::npos) ||
                              name.ends_with("user") || name == "-u";
    const bool is_login = may_be_login && value.find(':') != std::string_view::npos && !value.starts_with("http");
    if (is_separator && !value.empty() && !value.starts_with("${") && (is_login || is_secret_name(name))) return true;
  }
  return false;
}

std::string filter_lines(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!holds_secret_setting(trim(line))) kept += line;
  }
  return kept;
}

std::string filter_xml(std::string text) {
  // Maven's logins and the headers that it sends, then NuGet's logins and keys.
  static const RE2 secret(
      R"re((?is)<(?:password|passphrase)>\s*(?:<!\[CDATA\[.*?\]\]>|[^$<\s][^<]*)\s*</\w+>)re"
      R"re(|<httpHeaders>.*?</httpHeaders>|<[\w.-]*(?:token|password|secret)>[^$<][^<]*</[\w.-]+>)re"
      R"re(|<add\s[^>]*key="\w*password"[^>]*>|<apikeys>.*?</apikeys>)re",
      RE2::Latin1);
  RE2::GlobalReplace(&text, secret, "");
  return text;
}

/// Whether it removed anything.
bool filter_json(boost::json::value& value) {
  bool changed = false;
  if (boost::json::array* items = value.if_array()) {
    for (boost::json::value& item : *items) changed = filter_json(item) || changed;
  } else if (boost::json::object* members = value.if_object()) {
    for (auto member = members->begin(); member != members->end();) {
      const boost::json::string* text = member->value().if_string();
      const bool is_secret = text != nullptr && !text->starts_with("${") && is_secret_name(member->key());
      changed = is_secret || filter_json(member->value()) || changed;
      member = is_secret ? members->stable_erase(member) : member + 1;
    }
  }
  return changed;
}

// An assignment may be all that a branch holds, so it is made harmless and not removed.
std::string filter_shell(std::string text) {
  std::string_view rest = text;
  bool is_suspect = false;
  while (!rest.empty() && !is_suspect) is_suspect = holds_secret_setting(trim(take_until(rest, '\n')));
  if (!is_suspect && text.find("set -") == std::string::npos) return text;
  static const RE2 assignment(
      R"re(\b[A-Z0-9_]*(?:TOKEN|SECRET|PASSWORD|PASSWD|API_?KEY|ACCESS_KEY|SECRET_KEY|PRIVATE_KEY|_PAT))re"
      R"re((=| +)(?:"[^"$`]*"|'[^']*'|[\w+/=.:@%,-]{6,}))re",
      RE2::Latin1);
  RE2::GlobalReplace(&text, assignment, R"(PENSTOCK_WITHHELD\1"")");
  return text;
}

}  // namespace

std::optional<std::string> without_tokens(std::string text, Syntax syntax) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  remove_logins_from_urls(text);
  if (syntax == Syntax::lines) return filter_lines(text);
  if (syntax == Syntax::xml) return filter_xml(std::move(text));
  if (syntax == Syntax::shell) return filter_shell(std::move(text));
  auto object =
      parse_json_object(std::string_view(text).substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  if (!object) return std::nullopt;
  boost::json::value document(std::move(*object));
  return filter_json(document) ? boost::json::serialize(document) : text;
}

}  // namespace penstock::sandbox
