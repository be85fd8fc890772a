#pragma once

#include <array>

#include "policy/protocols/registry.hpp"
#include "proxy/pipeline/admit/protocol_check.hpp"
#include "proxy/pipeline/tunnel_session.hpp"

namespace penstock::pipeline {

// The request is as the client sent it. It outlives the check, and so do the rules, though not their span.
#define PENSTOCK_DECLARE(name) \
  std::unique_ptr<ProtocolCheck> make_##name##_check(BindingRules rules, const http::RequestHead& request);
PENSTOCK_PROTOCOLS(PENSTOCK_DECLARE)
#undef PENSTOCK_DECLARE

#define PENSTOCK_DECLARE(name) extern const TunnelProtocol name##_tunnel;
PENSTOCK_TUNNEL_PROTOCOLS(PENSTOCK_DECLARE)
#undef PENSTOCK_DECLARE

#define PENSTOCK_ENTRY(name) &name##_tunnel,
inline constexpr std::array all_tunnel_protocols{PENSTOCK_TUNNEL_PROTOCOLS(PENSTOCK_ENTRY)};
#undef PENSTOCK_ENTRY

/// For Services::make_check.
inline std::unique_ptr<ProtocolCheck> make_protocol_check(BindingRules rules, const http::RequestHead& request) {
#define PENSTOCK_ENTRY(name) make_##name##_check,
  constexpr std::array makers{PENSTOCK_PROTOCOLS(PENSTOCK_ENTRY)};
#undef PENSTOCK_ENTRY
  return makers.at(rules.front()->protocol->position)(rules, request);
}

}  // namespace penstock::pipeline
