#pragma once

#include <string_view>

#include <sys/types.h>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server::handover {

/// A process that was started to take over. It is not this one's child.
class Successor {
 public:
  explicit Successor(pid_t id);

  pid_t id() const { return id_; }
  bool has_ended() const;

 private:
  pid_t id_;
  Descriptor handle_;  // Unset on a kernel that has none.
};

/// Starts whatever program is now at the path that this one was started by, with the same arguments and `--take-over`.
Result<Successor> start_successor();

/// Sends lines such as READY=1 to the service manager, if there is one. See sd_notify(3).
void notify_service_manager(std::string_view lines);

}  // namespace penstock::server::handover
