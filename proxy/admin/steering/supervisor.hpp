#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "proxy/admin/service/service.hpp"
#include "proxy/net/handover.hpp"

namespace penstock::server {

/// The one thread that changes a running proxy's policy. It may block, and is none of the proxy's own.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  /// Runs the work on that thread, unless the proxy stops first. Safe on any thread.
  virtual void post(std::function<void()> work) = 0;

  // These two are for that thread.
  virtual Status reload() = 0;
  /// Adds a rule to the policy's file, and gives its path.
  virtual Result<std::string> save_rule(std::string_view tool, const std::string& rule) = 0;

  /// Makes a reply on that thread. The work must own what it reads, since the caller may be cancelled.
  net::Task<Reply> answer(std::function<Reply()> work) {
    net::Handover<Reply> reply;
    post([work = std::move(work), send = reply.sender()] { send(work()); });
    co_return co_await reply.value();
  }
};

}  // namespace penstock::server
