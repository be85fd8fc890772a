#pragma once

#include "proxy/audit/log.hpp"
#include "proxy/net/task.hpp"

namespace penstock::pipeline {

/// Whether all that the log has accepted has reached the disk. Only the calling task waits, and not for ever.
net::Task<bool> commit(audit::Log& log);

}  // namespace penstock::pipeline
