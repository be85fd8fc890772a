#pragma once

#include <vector>

#include "proxy/net/task.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/upstream/address_check.hpp"

namespace penstock::upstream {

struct Dialled {
  Descriptor socket;
  IpAddress address;
};

/// Happy Eyeballs (RFC 8305): the families take turns, IPv6 first, and each attempt has a head start of 250 ms on the
/// next. The first to connect wins. It has no time limit of its own.
net::Task<Result<Dialled>> dial(std::vector<CheckedEndpoint> endpoints);

}  // namespace penstock::upstream
