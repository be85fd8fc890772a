#pragma once

#include "proxy/limits/ticket.hpp"
#include "proxy/net/task.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

/// The calling tool. Ties the connection to its grant, if it has one. Refuses everyone while the log cannot be written.
Result<const policy::Tool*> identify(Services& services, const Client& client, Journal& journal);

/// Takes from the tool's and the rule's limits, waiting in line if `concurrent` is in the way.
net::Task<Result<limits::Ticket>> reserve_limits(Services& services, const Client& client, const policy::Tool& tool,
                                                 const policy::Rule& rule);

}  // namespace penstock::pipeline
