#include "policy/protocols/offline.hpp"

#include "policy/decide/binding.hpp"
#include "policy/protocols/registry.hpp"

namespace penstock::policy {
namespace {

/// The path names what the client would ask for in its opening, such as a database.
Decision decide_connect(const Requester& who, const Url& url) {
  Decision decision = decide_destination(who, url.authority.host, url.authority.port);
  if (!decision.allowed() || !decision.rule->is_opaque() || !decision.rule->protocol || url.path == "/")
    return decision;
  const Protocol& protocol = *all_protocols[decision.rule->protocol->position].second;
  const Result<const Rule*> rule = protocol.find_rule(who.tool, url.authority, std::string_view(url.path).substr(1));
  if (!rule) return {nullptr, rule.error()};
  const Status timely = check_hours(who, **rule);
  return timely ? Decision{*rule} : Decision{*rule, timely.error()};
}

}  // namespace

Decision decide_offline(const Requester& who, const Described& request) {
  const Url& url = request.url;
  const auto& [host, port] = url.authority;
  if (request.method == "CONNECT") return decide_connect(who, url);
  const Rule* opaque = find_opaque_rule(who.tool, host, port);
  const bool is_tunnelled = opaque != nullptr && (url.tls || opaque->mode == Mode::tcp);
  if (is_tunnelled) return decide_destination(who, host, port);

  const Query query{host, port, url.tls, url.judged_method(request.method), url.path, {}, request.has_body};
  Decision decision = decide(who, query);
  if (!decision.allowed()) return decision;
  for (const auto& [position, rules] : bindings_for(who, query).protocols) {
    const ProtocolRule& protocol = *rules.front()->protocol;
    Status permitted = protocol.judge_head(rules, query);
    if (permitted && protocol.key == request.protocol) permitted = protocol.judge_name(rules, query, request.name);
    if (!permitted) return {nullptr, permitted.error()};
  }
  return decision;
}

}  // namespace penstock::policy
