#include "policy/decide/offline.hpp"

#include "policy/decide/binding.hpp"

namespace penstock::policy {

Decision decide_offline(const Requester& who, const Described& request) {
  const Url& url = request.url;
  const auto& [host, port] = url.authority;
  const Rule* opaque = find_opaque_rule(who.tool, host, port);
  const bool is_tunnelled = opaque != nullptr && (url.tls || opaque->mode == Mode::tcp);
  if (request.method == "CONNECT" || is_tunnelled) return decide_destination(who, host, port);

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
