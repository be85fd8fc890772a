#pragma once

#include "proxy/pipeline/admit/reload_check.hpp"
#include "proxy/pipeline/relay/meter.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {

/// The steps between a decision to allow and the first byte that leaves, for requests and tunnels alike: reserve the
/// limits, put the record on disk, and dial. It holds the limits to the end, and refunds them if nothing left the
/// proxy.
class Admission {
 public:
  explicit Admission(RequestContext& context) : context_(context), reload_check_(context) {}
  Admission(const Admission&) = delete;
  ~Admission() { release(); }

  /// Call this first. `request` is null for a tunnel, and must otherwise outlive this object.
  void allow(const upstream::Target& target, const http::RequestHead* request);
  const upstream::Target& target() const { return reload_check_.target(); }
  ReloadCheck& reload_check() { return reload_check_; }

  /// Reserves the limits, and this much more memory. If a `concurrent` limit or the client's share is full, it waits.
  net::Task<Status> reserve(std::size_t memory);
  /// Whether `reserve` would succeed. It takes nothing.
  net::Task<Status> try_limits();
  Meters meters() const { return Meters(account_.get()); }
  /// Charges the request's head as it was before any credential was added.
  net::Task<Status> charge_head() const { return meters().up.charge_all(head_size_); }

  /// Call these around each attempt to look up or connect. An attempt counts against the limits even if it fails or is
  /// cancelled, unless the policy refused an address that the client gave.
  Status before_dial();
  template <class Connection>
  Status after_dial(const Result<Connection>& dialled) {
    if (!dialled) return note_failure(dialled.error());
    is_spent_ = false;
    context_.record.note_address(dialled->address);
    return reload_check_.note_address(dialled->address);
  }
  /// Records the error, and gives it in words that do not show the client what the name resolved to.
  Error note_failure(const Error& error);
  void note_spent(bool is_spent) { is_spent_ = is_spent; }

  /// Runs the work, and cancels it if a reloaded policy no longer allows the exchange.
  net::Task<Status> under_review(net::Task<Status> work);
  /// Frees the `concurrent` slots early, so that a waiting request can start.
  void release();

 private:
  net::Task<Status> take_limits();

  RequestContext& context_;
  ReloadCheck reload_check_;
  const http::RequestHead* request_ = nullptr;
  std::optional<limits::Ticket> ticket_;
  std::unique_ptr<limits::Account> account_;  // Null if no budget applies.
  std::uint64_t head_size_ = 0;
  bool is_spent_ = false;
  bool chose_a_name_ = false;  // Its lookup alone carries the client's words out.
};

}  // namespace penstock::pipeline
