#pragma once

#include "proxy/pipeline/request_context.hpp"

// Which tool and grant a client is.
namespace penstock::pipeline {

struct Identity {
  const policy::Tool* tool;  // The snapshot's.
  grants::GrantPtr grant;    // May be null.

  policy::Requester requester() const { return requester_of(*tool, grant); }
};

Result<Identity> identity_of(const Services& services, const Snapshot& snapshot, const Client& client);

/// `grant_frozen` if it is. The grant may be null.
Status check_not_frozen(const grants::GrantPtr& grant);

/// Whether to call `learn_grant` before `identify`, because another replica may have just made the client's grant.
bool must_learn_grant(const Services& services, const Client& client);
net::Task<> learn_grant(const Services& services);

/// Sets the context's tool and grant, and ties the connection to its grant, if it has one. Refuses everyone while the
/// log cannot be written.
Result<const policy::Tool*> identify(RequestContext& context);

}  // namespace penstock::pipeline
