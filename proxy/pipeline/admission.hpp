#pragma once

#include "proxy/limits/account.hpp"
#include "proxy/limits/ticket.hpp"
#include "proxy/net/task.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

struct Identity {
  const policy::Tool* tool;  // The snapshot's.
  grants::GrantPtr grant;    // May be null.
};

Result<Identity> identity_of(const Services& services, const Snapshot& snapshot, const Client& client);

/// Whether `learn_grant` must come before `identify`: the client may hold a grant that is news to this replica.
bool must_learn_grant(const Services& services, const Client& client);
net::Task<> learn_grant(const Services& services);

/// The calling tool. Ties the connection to its grant, if it has one. Refuses everyone while the log cannot be written.
Result<const policy::Tool*> identify(Services& services, const Client& client, Journal& journal);

/// What an exchange holds of its limits, until it is dropped.
struct Admission {
  /// For a request that was refused later, before anything was sent.
  void refund();

  limits::Ticket ticket;
  std::unique_ptr<limits::Account> account;  // May be null.
};

/// Takes from the tool's and the rule's limits, waiting in line if `concurrent` is in the way. `request` is null for a
/// tunnel.
net::Task<Result<Admission>> reserve_limits(Services& services, const Client& client, const policy::Tool& tool,
                                            const policy::Rule& rule, const http::RequestHead* request);

}  // namespace penstock::pipeline
