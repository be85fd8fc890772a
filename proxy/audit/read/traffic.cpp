#include "proxy/audit/read/traffic.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "policy/base/address_class.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/presets.hpp"
#include "policy/protocols/registry.hpp"
#include "policy/rules/method_set.hpp"
#include "policy/rules/paths/path_readings.hpp"

namespace penstock::reports {
namespace {

/// Reads of one site are grouped early at this many, which makes room.
constexpr std::size_t most_ungrouped = 512;

bool matches(std::string_view text, const RE2& shape, std::string* capture = nullptr) {
  const re2::StringPiece piece(text.data(), text.size());
  return capture != nullptr ? RE2::FullMatch(piece, shape, capture) : RE2::FullMatch(piece, shape);
}

bool is_name(std::string_view text) {
  static const RE2 shape(R"([\w.-]{1,128})");
  return matches(text, shape);
}

bool is_http(const Entry& entry) { return entry.scheme == "https" || entry.scheme == "http"; }

bool is_describable(const Entry& entry) {
  return std::ranges::count(policy::known_methods, entry.method) != 0 && policy::check_path(entry.path);
}

/// The preset and the registry's path, if only such a registry would have answered this.
std::optional<std::pair<std::string, std::string>> registry_of(const Entry& entry) {
  static const std::pair<const char*, RE2> signs[] = {
      {"npm", R"(((?:/[\w.-]+)*?)(?:/@[\w.-]+)?/[\w.-]+/-/(?:@[\w.-]+/)?[\w.+-]+\.tgz)"},
      {"npm", R"(((?:/[\w.-]+)*)/-/npm/v1/security/.*)"},
      {"pypi", R"(((?:/[\w.-]+)*)/simple/[\w.-]+/)"},
      {"apt", R"(((?:/[\w.-]+)*)/dists/[\w.-]+/InRelease)"}};
  if (entry.status < 200 || entry.status >= 400) return std::nullopt;
  for (const auto& [preset, shape] : signs) {
    if (std::string path; matches(entry.path, shape) && matches(entry.path, shape, &path)) return {{preset, path}};
  }
  return std::nullopt;
}

}  // namespace

bool is_read(std::string_view method) { return method == "GET" || method == "HEAD" || method == "OPTIONS"; }

template <class Set>
void Traffic::keep(Set& set, typename Set::value_type value) {
  if (set.contains(value)) return;
  if (items_ >= max_items) {
    ++left_out_;
    return;
  }
  ++items_;
  set.insert(std::move(value));
}

void Traffic::add(const Entry& entry) {
  if (!entry.is_exchange() || entry.decision.empty()) return;
  const Result<Host> host = Host::parse(entry.host);
  const bool is_usable = host && entry.port != 0 && entry.port <= UINT16_MAX && is_name(entry.tool);
  const auto authority = [&] { return Authority{*host, static_cast<std::uint16_t>(entry.port)}; };
  const bool passed = entry.decision == "allow" || entry.decision == "would_deny";
  if (host && policy::loader::is_telemetry(*host, entry.path)) {
    refused_ += passed ? 0 : 1;
    return;
  }
  if (passed || (with_refused_ && lacked_a_rule(entry.reason) && is_http(entry))) {
    if (!is_usable || !learn(entry, authority())) ++left_out_;
    return;
  }
  ++refused_;
  if (is_usable && entry.reason == "denied_by_rule") learn_denial(entry, authority());
}

void Traffic::learn_denial(const Entry& entry, const Authority& authority) {
  if (is_http(entry) && !is_describable(entry)) return;
  if (denials_ >= max_items) {
    ++left_out_;
    return;
  }
  Denial denial{authority.host.text(), authority.port};
  if (is_http(entry)) {
    denial.method = entry.method;
    denial.glob = exact_glob(entry.path);
  }
  denials_ += tools_[std::string(entry.tool)].denials.insert(std::move(denial)).second ? 1 : 0;
}

bool Traffic::learn(const Entry& entry, const Authority& authority) {
  if (is_http(entry) ? !is_describable(entry) : entry.scheme != "tls" && entry.scheme != "tcp") return false;
  const std::string tool(entry.tool);
  const std::pair key(authority.host.text(), authority.port);
  if (const auto known = tools_.find(tool); known == tools_.end() || !known->second.sites.contains(key)) {
    if (items_ >= max_items) return false;
    ++items_;
  }
  Site& site = tools_[tool].sites.try_emplace(key, Site{authority}).first->second;
  if (const auto address = IpAddress::parse(entry.address); address && classify(*address) == AddressClass::non_public) {
    keep(site.addresses, address->to_string());
  }
  if (is_name(entry.credential)) keep(site.credentials, std::string(entry.credential));
  if (is_name(entry.text("program"))) keep(site.programs, std::string(entry.text("program")));
  if (is_http(entry)) {
    learn_request(site, entry);
  } else if (site.tunnel_mode != "tcp") {
    site.tunnel_mode = entry.scheme == "tls" ? "passthrough" : "tcp";
  }
  return true;
}

void Traffic::learn_request(Site& site, const Entry& entry) {
  site.tls = site.tls || entry.scheme == "https";
  if (const boost::json::object* operation = object_member(*entry.members, "operation")) {
    const std::string_view kind = string_member(*operation, "kind").value_or("");
    if (std::ranges::count(policy::all_protocols, kind, [](const auto& named) { return named.first; }) != 0)
      site.bindings.emplace(kind);
  }
  if (object_member(*entry.members, "decided_by") != nullptr) site.bindings.emplace("approval");
  const std::string_view fetching = entry.method == "GET" ? "/info/refs" : "/git-upload-pack";
  if ((entry.method == "GET" || entry.method == "POST") && entry.path.ends_with(fetching)) {
    const std::string glob = exact_glob(entry.path);
    if (glob.ends_with(fetching)) return keep(site.fetched_repositories, glob.substr(0, glob.size() - fetching.size()));
  }
  if (auto registry = registry_of(entry)) keep(site.mirrors, std::move(*registry));

  const bool names_a_repository =
      entry.path.ends_with("/git-receive-pack") || entry.path.ends_with("/info/lfs/objects/batch");
  Globs& globs = site.paths[std::string(entry.method)];
  keep(globs, names_a_repository ? exact_glob(entry.path) : general_glob(entry.path));
  if (is_read(entry.method) && globs.size() >= most_ungrouped) {
    items_ -= globs.size();
    globs = grouped(globs);
    items_ += globs.size();
  }
}

}  // namespace penstock::reports
