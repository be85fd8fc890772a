#include "proxy/sandbox/files/token_filter.hpp"

#include <algorithm>
#include <vector>

#include <re2/re2.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::string_view byte_order_mark = "\uFEFF";
constexpr std::size_t fingerprint_size = 43;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) != 0;
}

/// Whether a name such as GITHUB_TOKEN_WORK, _authToken or signingKey says that its value is secret.
bool is_secret_name(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool starts_word =
        at > 0 && name[at] != to_lower(name[at]) && is_letter(name[at - 1]) && name[at - 1] == to_lower(name[at - 1]);
    if (starts_word || !is_letter(name[at])) words.emplace_back();
    if (is_letter(name[at])) words.back() += to_lower(name[at]);
  }
  std::erase(words, "");
  // These say where a secret is, or how it is used.
  if (words.empty() || is_one_of(words.back(), {"file", "path", "dir", "url", "helper", "command", "id", "limit"}) ||
      equals_ignoring_case(name, "always-auth")) {
    return false;
  }
  const std::string whole = lower_case(name);
  if (whole.ends_with("_auth") || whole.ends_with("access-tokens") || whole.ends_with("extraheader")) return true;
  if (words.size() > 1 &&
      is_one_of(words.back(), {"key", "pass", "pwd", "pat", "ident", "credential", "credentials"}) &&
      words.front() != "env")
    return true;
  return std::ranges::any_of(words, [](std::string_view word) {
    return word.ends_with("token") || word.ends_with("password") ||
           is_one_of(word, {"secret", "passwd", "passphrase", "apikey", "authorization"});
  });
}

/// Whether a value, without its quotes, could be a secret itself, and is no reference, path or switch.
bool is_literal(std::string_view value) {
  constexpr std::size_t shortest = 6;
  return value.size() >= shortest && !value.starts_with('$') && !value.starts_with('`') && !value.starts_with("~/") &&
         !(value.starts_with('/') && value.find('/', 1) != std::string_view::npos &&
           value.find('.') != std::string_view::npos);
}

// Each pattern is compiled only for a text that may match it, since every run reads these files.
void remove_logins_from_urls(std::string& text) {
  if (text.find('@') == std::string::npos || text.find("://") == std::string::npos) return;
  // A user name alone is often a token over HTTP, and never is over ssh.
  static const RE2 login(R"re((https?://)[^\s/"'<>$]+@|(://)[^\s/:"'<>$]*:[^\s/"'<>$]+@)re", RE2::Latin1);
  RE2::GlobalReplace(&text, login, R"(\1\2)");
}

/// The length of the value at the start of `text`: a quoted string, or else up to one of `ends`.
std::size_t length_of_value(std::string_view text, std::string_view ends) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return std::min(text.find_first_of(ends), text.size());
  for (std::size_t at = 1; at < text.size(); at += text[at] == '\\' && text[0] == '"' ? 2 : 1) {
    if (text[at] == text[0]) return at + 1;
  }
  return 0;
}

/// Empties each secret NAME=VALUE within a text, as in a URL, a command or an inline table. `new_name`, if it is not
/// empty, takes the name's place.
std::string empty_secret_assignments(std::string_view text, std::string_view new_name = {}) {
  std::string kept;
  for (auto equals = text.find('='); equals != std::string_view::npos; equals = text.find('=')) {
    const std::string_view before = text.substr(0, text.substr(0, equals).find_last_not_of(" \"'") + 1);
    const std::size_t name_start = before.find_last_of(" \t\n\"'?&;,({[") + 1;
    const std::size_t start = std::min(text.find_first_not_of(' ', equals + 1), text.size());
    const std::string_view value = text.substr(start, length_of_value(text.substr(start), " \t\r\n\"'&;,)}\\"));
    const std::size_t quotes = value.starts_with('"') || value.starts_with('\'') ? 1 : 0;
    const bool is_secret =
        is_secret_name(before.substr(name_start)) && is_literal(value.substr(quotes, value.size() - 2 * quotes));
    if (is_secret && !new_name.empty()) {
      kept.append(text.substr(0, name_start))
          .append(new_name)
          .append(text.substr(before.size(), start - before.size()));
    } else {
      kept += text.substr(0, start);
    }
    if (is_secret) kept.append(2 * quotes, value.front());
    text.remove_prefix(start + (is_secret ? value.size() : 0));
  }
  return kept.append(text);
}

bool sets_a_secret(std::string_view line) {
  constexpr std::string_view padding = " \t\"'";
  line.remove_prefix(std::min(line.find_first_not_of(" \t\"'#;\xEF\xBB\xBF"), line.size()));
  // npm's names may start with a registry's URL, colons and all.
  const std::size_t end = std::min(line.find_first_of(line.starts_with("//") ? "= \t\"'" : "=: \t\"'"), line.size());
  std::string_view name = line.substr(0, end);
  name.remove_prefix(name.rfind(':') + 1);
  std::string_view value = line.substr(end);
  value.remove_prefix(std::min(value.find_first_not_of("=: \t\"'"), value.size()));
  value = value.substr(0, value.find_last_not_of(padding) + 1);
  // Bundler names a login after its host, as in BUNDLE_GEMS__EXAMPLE__COM: "me:password", and curl's is `user`.
  const bool may_be_login = (name.starts_with("BUNDLE_") && name.find("__") != std::string_view::npos) ||
                            is_one_of(name, {"user", "--user", "proxy-user", "-u"});
  if (may_be_login) return value.find(':') != std::string_view::npos && !value.starts_with("http");
  // In git's config this names a key by its fingerprint or public half. In Gradle's it holds the private key.
  if (equals_ignoring_case(name, "signingKey"))
    return value.size() > fingerprint_size && !value.starts_with("ssh-") && !value.starts_with("key::") &&
           is_literal(value);
  return is_secret_name(name) && is_literal(value);
}

std::string filter_lines(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    // A backslash at its end continues a line.
    std::size_t end = text.find('\n');
    while (end != std::string_view::npos && trim(text.substr(0, end)).ends_with('\\')) end = text.find('\n', end + 1);
    const std::string_view line = text.substr(0, std::min(end, text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!sets_a_secret(trim(line))) kept += empty_secret_assignments(line);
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

/// Whether it changed anything. `name` is the member's, or the option before this item in a list of arguments.
bool filter_json(boost::json::value& value, std::string_view name = {}) {
  bool changed = false;
  if (boost::json::string* text = value.if_string()) {
    const bool is_secret = is_secret_name(name) && is_literal(*text);
    const std::string filtered = is_secret ? "" : empty_secret_assignments(*text);
    changed = filtered != std::string_view(*text);
    if (changed) *text = filtered;
  } else if (boost::json::array* items = value.if_array()) {
    std::string option;
    for (boost::json::value& item : *items) {
      changed = filter_json(item, option) || changed;
      option = item.is_string() && item.get_string().starts_with('-') ? item.get_string().c_str() : "";
    }
  } else if (boost::json::object* members = value.if_object()) {
    for (auto member = members->begin(); member != members->end();) {
      const bool is_changed = filter_json(member->value(), member->key());
      changed = changed || is_changed;
      member = is_changed && member->value() == "" ? members->stable_erase(member) : member + 1;
    }
  }
  return changed;
}

// An assignment may be all that a branch holds, so it stays. It is renamed, so that it overrides no placeholder.
std::string filter_shell(std::string_view text) {
  std::string kept = empty_secret_assignments(text, "PENSTOCK_WITHHELD");
  if (kept.find("set -") == std::string::npos) return kept;
  static const RE2 fish_assignment(R"((?im)^(\s*)set +-\w+ +\w*(?:token|secret|passw|_pass|_key)\w* +[^\s$(].*$)",
                                   RE2::Latin1);
  RE2::GlobalReplace(&kept, fish_assignment, R"(\1true)");
  return kept;
}

}  // namespace

std::optional<std::string> without_tokens(std::string text, Syntax syntax) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  remove_logins_from_urls(text);
  if (syntax == Syntax::lines) return filter_lines(text);
  if (syntax == Syntax::xml) return filter_xml(std::move(text));
  if (syntax == Syntax::shell) return filter_shell(text);
  auto object =
      parse_json_object(std::string_view(text).substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  if (!object) return std::nullopt;
  boost::json::value document(std::move(*object));
  return filter_json(document) ? boost::json::serialize(document) : text;
}

}  // namespace penstock::sandbox
