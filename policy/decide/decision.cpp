#include "policy/decide/decision.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/address_class.hpp"
#include "policy/base/text.hpp"
#include "policy/decide/binding.hpp"
#include "policy/decide/shortfall.hpp"
#include "policy/rules/credentials/injection_format.hpp"
#include "policy/rules/networks.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "policy/rules/paths/plain_spelling.hpp"

namespace penstock::policy {
namespace {

/// A visitor for RuleIndex that leaves in `first` the earliest rule to pass `test`.
template <class Test>
auto keep_first(const std::vector<Rule>& rules, const Rule*& first, Test test) {
  return [&rules, &first, test](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) {
      const Rule& rule = rules[position];
      if (first != nullptr && first < &rule) return;
      if (test(rule)) first = &rule;
    }
  };
}

/// A search that looks at a rule's paths must give the path. One that does not gives null.
template <class Visit>
void for_candidates(const RuleIndex& index, const Host& host, const PathReadings* path, Visit visit) {
  if (path == nullptr) return index.for_kinds(host, visit);
  index.for_request(host, *path, visit);
}

template <class Test>
const Rule* find_deny(const Tool& tool, const Host& host, const PathReadings* path, Test test) {
  const Rule* first = nullptr;
  if (tool.deny.empty()) return first;
  for_candidates(tool.deny_index, host, path, keep_first(tool.deny, first, test));
  return first;
}

/// The first rule that `measure` finds no shortfall in. Failing that, `miss` is the nearest.
template <class Measure>
const Rule* find_allow(const Tool& tool, const Host& host, const PathReadings* path, NearestMiss& miss,
                       Measure measure) {
  const auto matches = [&](const Rule& rule) {
    const Shortfall shortfall = measure(rule);
    if (shortfall > miss.shortfall) miss = {shortfall, &rule};
    return shortfall == Shortfall::none;
  };
  // A grant's few rules are seldom in the cache, and their index would be several more misses.
  if (constexpr std::size_t most_tried_in_turn = 4; tool.allow.size() <= most_tried_in_turn) {
    const auto found =
        std::ranges::find_if(tool.allow, [&](const Rule& rule) { return rule.host.matches(host) && matches(rule); });
    return found == tool.allow.end() ? nullptr : &*found;
  }
  const Rule* first = nullptr;
  for_candidates(tool.allow_index, host, path, keep_first(tool.allow, first, matches));
  return first;
}

bool denies_everything_on(const Rule& rule, std::uint16_t port) { return rule.has_port(port) && !rule.has_http_keys(); }

/// The first result of `find` among the tool's rules, the ceiling's and the grant's.
template <class Find>
const Rule* find_in_layers(const Requester& who, Find find) {
  const Rule* found = find(who.tool);
  for (const Bounds* bounds : who.bounds()) {
    if (found == nullptr && bounds != nullptr) found = find(bounds->rules);
  }
  return found;
}

const Rule* find_deny_of_request(const Requester& who, const Query& query, const PathReadings& path) {
  const auto find = [&](const PathReadings& spelling) {
    return find_in_layers(who, [&](const Tool& layer) {
      return find_deny(layer, query.host, &spelling, [&](const Rule& rule) {
        return rule.has_port(query.port) && may_have_method(rule, query) && may_have_path(rule, spelling) &&
               who.may_be_in_hours(rule);
      });
    });
  };
  if (const Rule* deny = find(path)) return deny;
  const auto first_deny = [](const Tool& layer) { return layer.deny.empty() ? nullptr : layer.deny.data(); };
  if (find_in_layers(who, first_deny) == nullptr) return nullptr;
  const std::optional<std::string> plain = plain_spelling_of(path.as_written());
  return plain ? find(PathReadings(*plain)) : nullptr;
}

Shortfall or_time(Shortfall shortfall, const Requester& who, const Rule& rule) {
  return shortfall == Shortfall::none && !who.is_surely_in_hours(rule) ? Shortfall::time : shortfall;
}

Shortfall measure_destination(const Rule& rule, const Query& query) {
  if (rule.credential && !rule.credential->may_reach(query.host)) return Shortfall::credential_host;
  if (!rule.has_port(query.port)) return Shortfall::port;
  return rule.is_opaque() ? Shortfall::mode : Shortfall::none;
}

Shortfall measure_request(const Rule& rule, const Query& query, const PathReadings& path, std::any& memo) {
  if (const Shortfall shortfall = measure_destination(rule, query); shortfall != Shortfall::none) return shortfall;
  const auto unlisted = [&](std::string_view method) { return !rule.methods.contains_in_any_case(method); };
  if (!rule.methods.contains(query.method) || any_override(query, unlisted)) return Shortfall::method;
  if (!rule.paths.empty() &&
      std::ranges::none_of(rule.paths, [&](const PathPattern& each) { return each.surely_matches(path); })) {
    return Shortfall::path;
  }
  if (rule.protocol && !rule.protocol->matches(query, memo)) return Shortfall::path;
  return query.has_body && rule.methods.is_read_only() ? Shortfall::body : Shortfall::none;
}

Decision refuse_by_rule(const Tool& tool, const Query& query, const Rule& rule) {
  return {&rule, Error{Reason::denied_by_rule,
                       fmt::format("{} is denied for tool '{}' by rule {}, which no allow rule can override",
                                   describe(query), tool.name, rule.id)}};
}

/// A host of 10.0.0.0/8 asks for private addresses. One of 0.0.0.0/0 only happens to hold some.
bool asks_for(const HostPattern& host, const IpAddress& non_public) {
  const auto& network = host.network();
  return network && network->contains(non_public) && classify(network->network()) == AddressClass::non_public &&
         classify(last_address(*network)) != AddressClass::global;
}

bool may_lend_addresses(const Rule& rule) {
  return !rule.addresses.empty() || (rule.host.network() && asks_for(rule.host, rule.host.network()->network()));
}

/// The refusal of the first of the bounds in which no allow rule has no shortfall.
template <class Measure>
std::optional<Decision> check_bounds(const Requester& who, const Query& query, const PathReadings* path,
                                     Measure measure) {
  for (const Bounds* bounds : who.bounds()) {
    if (bounds == nullptr || !bounds->has_allow) continue;
    NearestMiss miss;
    if (find_allow(bounds->rules, query.host, path, miss, measure) == nullptr) {
      return refuse_out_of_bounds(who.tool, *bounds, query, miss);
    }
  }
  return std::nullopt;
}

/// A tunnel hides its requests, so the bounds must allow them all and need to see none.
std::optional<Decision> check_tunnel_bounds(const Requester& who, const Query& query) {
  for (const Bounds* bounds : who.bounds()) {
    if (bounds == nullptr) continue;
    const auto needs_to_see = [&](const Rule& rule) { return rule.has_port(query.port) && who.may_be_in_hours(rule); };
    if (find_deny(bounds->rules, query.host, nullptr, needs_to_see) != nullptr ||
        has_binding_rule(bounds->rules, query.host, query.port)) {
      return refuse_out_of_bounds(who.tool, *bounds, query, {Shortfall::method});
    }
  }
  const auto lends_for_some_requests = [&](const Rule& rule) {
    return rule.has_port(query.port) && rule.has_http_keys() && may_lend_addresses(rule) ? Shortfall::none
                                                                                         : Shortfall::host;
  };
  const auto lends_for_all = [&](const Rule& rule) {
    return rule.has_port(query.port) && !rule.has_http_keys() && may_lend_addresses(rule) ? Shortfall::none
                                                                                          : Shortfall::host;
  };
  if (NearestMiss miss;
      who.tool.ceiling &&
      find_allow(who.tool.ceiling->rules, query.host, nullptr, miss, lends_for_some_requests) != nullptr &&
      find_allow(who.tool.ceiling->rules, query.host, nullptr, miss, lends_for_all) == nullptr) {
    return refuse_out_of_bounds(who.tool, *who.tool.ceiling, query, {Shortfall::method});
  }
  return check_bounds(who, query, nullptr, [&](const Rule& rule) {
    if (!rule.has_port(query.port)) return Shortfall::port;
    return or_time(rule.has_http_keys() ? Shortfall::method : Shortfall::none, who, rule);
  });
}

Status check_credential(const Rule& rule, const Query& query) {
  if (!rule.credential) return {};
  const auto refuse = [&](Reason reason, std::string_view why) {
    return Error{reason, fmt::format("{} is not allowed: rule {} adds the credential '{}', {}", describe(query),
                                     rule.id, rule.credential->name, why)};
  };
  // TRACK is the same method under the name that IIS gives it.
  const auto echoes = [](std::string_view method) {
    return equals_ignoring_case(method, "TRACE") || equals_ignoring_case(method, "TRACK");
  };
  if (echoes(query.method) || any_override(query, echoes)) {
    return refuse(Reason::method_not_allowed, "which TRACE would echo back");
  }
  if (!query.tls && !rule.credential->plaintext) {
    return refuse(Reason::port_not_allowed, "which needs TLS; use https, or give the credential `plaintext: true`");
  }
  for (const Credential* each : rule.credential->each()) {
    if (each->inject.kind != Injection::Kind::path || find_key_place(each->inject, query.path)) continue;
    return refuse(Reason::path_not_allowed, "so the path must start with " + path_with_placeholder(each->inject));
  }
  return {};
}

Status check_literal_address(const Requester& who, const Rule& rule, const Query& query) {
  return query.host.address() ? check_address(who, rule, query.host, {*query.host.address(), query.port}) : Status();
}

/// `enforce: false` opens no address that a rule for this host and port does not reach already.
const Rule& stand_in_for(const Tool& tool, const Query& query) {
  static const Rule for_public_addresses{.host = *HostPattern::parse("*")};
  const auto position = [&](const Rule& rule) { return static_cast<std::size_t>(&rule - tool.allow.data()); };
  const Rule* lender = nullptr;
  tool.allow_index.for_kinds(query.host, keep_first(tool.allow, lender, [&](const Rule& rule) {
                               return rule.has_port(query.port) && tool.stand_ins.contains(position(rule));
                             }));
  return lender != nullptr ? tool.stand_ins.at(position(*lender)) : for_public_addresses;
}

Decision decide_unmatched(const Requester& who, const Query& query, const NearestMiss& miss) {
  const Tool& tool = who.tool;
  Decision decision = refuse_unmatched(tool, query, miss);
  if (tool.enforce) return decision;
  const Rule& stand_in = stand_in_for(tool, query);
  if (auto status = check_literal_address(who, stand_in, query); !status) return {nullptr, status.error()};
  return {.rule = &stand_in, .suggestion = std::move(decision.suggestion), .waived = std::move(decision.refusal)};
}

/// The first rule of the destination's mode that applies now.
Decision decide_tunnel(const Requester& who, const Query& query, const Rule& opaque) {
  if (std::optional<Decision> refused = check_tunnel_bounds(who, query)) return std::move(*refused);
  NearestMiss miss;
  const Rule* rule = find_allow(who.tool, query.host, nullptr, miss, [&](const Rule& each) {
    return or_time(each.mode == opaque.mode && each.has_port(query.port) ? Shortfall::none : Shortfall::host, who,
                   each);
  });
  if (rule == nullptr) return refuse_unmatched(who.tool, query, miss);
  const Status reachable = check_literal_address(who, *rule, query);
  return reachable ? Decision{rule} : Decision{rule, reachable.error()};
}

/// Among thousands of grants, a scope is seldom in the cache. Its parts are fetched while other checks run. GCC would
/// drop a call that was not inlined, as having no effect.
template <class... Parts>
[[gnu::always_inline]] inline void prefetch(const Parts*... parts) {
  (__builtin_prefetch(parts), ...);
}

}  // namespace

Decision decide(const Requester& who, const Query& query) {
  const Tool& tool = who.tool;
  if (who.scope != nullptr) prefetch(who.scope, &who.scope->rules.allow, &who.scope->rules.deny);
  if (!is_token(query.method) || any_override(query, [](std::string_view method) { return !is_token(method); })) {
    return {nullptr, Error{Reason::bad_request, "the method, or a method-override header, is not a method name"}};
  }
  const bool whole_server = query.path.empty() || (query.path == "*" && query.method == "OPTIONS");
  const std::string_view written = whole_server ? "/" : query.path;
  if (auto status = check_path(written); !status) return {nullptr, status.error()};
  const PathReadings path(written);

  const Rule* narrow =
      who.scope != nullptr && !who.scope->rules.allow.empty() ? who.scope->rules.allow.data() : nullptr;
  if (narrow != nullptr) prefetch(narrow, &narrow->ports, &narrow->paths, &narrow->credential, &narrow->protocol);
  if (const Rule* deny = find_deny_of_request(who, query, path)) return refuse_by_rule(tool, query, *deny);
  if (narrow != nullptr) {
    prefetch(narrow->host.name().data(), narrow->ports.data(), narrow->methods.names().data(), narrow->paths.data());
  }
  NearestMiss miss;
  std::any memo;
  const auto measure = [&](const Rule& rule) { return or_time(measure_request(rule, query, path, memo), who, rule); };
  if (std::optional<Decision> refused = check_bounds(who, query, &path, measure)) return std::move(*refused);
  const Rule* allow = find_allow(tool, query.host, &path, miss, measure);
  if (allow == nullptr) return decide_unmatched(who, query, miss);
  // The address is checked later, with no request at hand. So the ceiling's rules that could lend it must match now.
  if (tool.ceiling && may_lend_addresses(*allow)) {
    NearestMiss nearest;
    const auto as_lender = [&](const Rule& rule) { return may_lend_addresses(rule) ? measure(rule) : Shortfall::host; };
    if (find_allow(tool.ceiling->rules, query.host, &path, nearest, as_lender) == nullptr &&
        nearest.shortfall > Shortfall::port) {
      return refuse_out_of_bounds(tool, *tool.ceiling, query, nearest);
    }
  }
  if (auto status = check_credential(*allow, query); !status) return {allow, status.error()};
  if (auto status = check_literal_address(who, *allow, query); !status) return {allow, status.error()};
  return {allow};
}

const Rule* find_opaque_rule(const Tool& tool, const Host& host, std::uint16_t port) {
  const Rule* narrowest = nullptr;
  tool.allow_index.for_kinds(host, [&](RuleIndex::Positions positions) {
    for (const std::uint32_t position : positions) {
      const Rule& rule = tool.allow[position];
      if (!rule.is_opaque() || !rule.has_port(port)) continue;
      if (narrowest == nullptr || narrowest->host.covers(rule.host)) narrowest = &rule;
      return;
    }
  });
  if (narrowest == nullptr) return nullptr;
  const Rule* first = nullptr;
  tool.allow_index.for_kinds(host, keep_first(tool.allow, first, [&](const Rule& rule) {
                               return rule.mode == narrowest->mode && rule.has_port(port);
                             }));
  return first;
}

Decision decide_either(const Requester& who, const Query& query) {
  return query.method.empty() ? decide_destination(who, query.host, query.port) : decide(who, query);
}

Decision decide_destination(const Requester& who, const Host& host, std::uint16_t port) {
  const Tool& tool = who.tool;
  const Query query{host, port, false};
  const auto denies = [&](const Rule& rule) { return denies_everything_on(rule, port) && who.may_be_in_hours(rule); };
  const Rule* deny = find_in_layers(who, [&](const Tool& layer) { return find_deny(layer, host, nullptr, denies); });
  if (deny != nullptr) return refuse_by_rule(tool, query, *deny);
  if (const Rule* opaque = find_opaque_rule(tool, host, port)) return decide_tunnel(who, query, *opaque);

  const auto measure = [&](const Rule& rule) { return or_time(measure_destination(rule, query), who, rule); };
  if (std::optional<Decision> refused = check_bounds(who, query, nullptr, measure)) return std::move(*refused);
  NearestMiss miss;
  const Rule* first = find_allow(tool, host, nullptr, miss, measure);
  if (first == nullptr) return decide_unmatched(who, query, miss);
  const Status reachable = check_literal_address(who, *first, query);
  if (reachable) return {first};

  // A later rule, for other methods or paths, may list the address.
  const Rule* later = find_allow(tool, host, nullptr, miss, [&](const Rule& rule) {
    return check_literal_address(who, rule, query) ? measure(rule) : Shortfall::host;
  });
  return later != nullptr ? Decision{later} : Decision{first, reachable.error()};
}

bool has_deny_rule(const Tool& tool, const Host& host, std::uint16_t port) {
  return find_deny(tool, host, nullptr, [&](const Rule& rule) { return rule.has_port(port); }) != nullptr;
}

bool may_tunnel(const Requester& who, const Host& host, std::uint16_t port) {
  return !check_tunnel_bounds(who, {host, port, false});
}

Status check_hours(const Requester& who, const Rule& rule) {
  return who.is_surely_in_hours(rule) ? Status() : outside_hours(rule);
}

bool reaches(const Rule& rule, const IpAddress& non_public) {
  return any_contains(rule.addresses, non_public) || asks_for(rule.host, non_public);
}

Status check_address(const Requester& who, const Rule& rule, const Host& host, const Endpoint& upstream) {
  const Tool& tool = who.tool;
  const IpAddress& address = upstream.address;
  const AddressClass kind = classify(address);
  if (kind == AddressClass::forbidden) {
    return Error{Reason::address_not_allowed,
                 fmt::format("{} is a link-local, metadata, multicast or unspecified address, which no rule can allow",
                             address.to_string())};
  }
  const Rule* deny = find_in_layers(who, [&](const Tool& layer) {
    const Rule* first = nullptr;
    layer.deny_index.for_address(address, keep_first(layer.deny, first, [&](const Rule& each) {
                                   return denies_everything_on(each, upstream.port) && who.may_be_in_hours(each);
                                 }));
    return first;
  });
  if (deny != nullptr) {
    return Error{Reason::denied_by_rule, fmt::format("the address {} is denied for tool '{}' by rule {}",
                                                     upstream.to_string(), tool.name, deny->id)};
  }
  if (kind == AddressClass::global) return {};
  const auto lists_it = [&](const Rule& each) {
    return each.has_port(upstream.port) && reaches(each, address) && who.is_surely_in_hours(each) ? Shortfall::none
                                                                                                  : Shortfall::host;
  };
  if (NearestMiss miss; tool.ceiling && tool.ceiling->has_allow &&
                        find_allow(tool.ceiling->rules, host, nullptr, miss, lists_it) == nullptr) {
    return Error{
        Reason::address_not_allowed,
        fmt::format("{} is not a public address, and no rule of the ceiling has it in `addresses` for this host",
                    address.to_string())};
  }
  if (reaches(rule, address)) return {};
  // Pasted, a whole rule would drop this one's methods and paths.
  const std::string host_key =
      rule.has_http_keys() ? "..." : fmt::format(R"(host: "{}")", Authority{host, upstream.port}.to_string());
  return Error{
      Reason::address_not_allowed,
      fmt::format(
          R"({0} is not a public address; to allow it, give {1} `addresses`, as in {{{2}, addresses: ["{0}"]}})",
          address.to_string(), rule.id.empty() ? "a rule for this host" : "rule " + rule.id, host_key)};
}

}  // namespace penstock::policy
