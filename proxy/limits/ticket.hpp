#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "policy/base/error.hpp"

namespace penstock::limits {

class Limiter;
struct Reservation;

/// How long a caller waits on a queued ticket before it gives up.
inline constexpr std::chrono::seconds queue_timeout{30};

struct Refusal {
  Error error;                       // `rate_limited`, naming the limit.
  std::chrono::seconds retry_after;  // At least 1.
};

/// One request's reservation against its limits, used by one thread at a time. Destroying it frees its concurrent
/// slots, or leaves the queue. The limiter must outlive it; the policy need not.
class Ticket {
 public:
  enum class State { granted, queued, refused };

  /// Granted, and holds nothing.
  Ticket();
  Ticket(Ticket&& other) noexcept;
  Ticket& operator=(Ticket other) noexcept;
  ~Ticket();

  /// Only `queued` ever changes.
  State state() const;
  /// Only for a refused ticket.
  Refusal refusal() const;

  /// Has `wake` called once when the ticket is no longer queued: on any thread, or right here if that has happened. A
  /// call already under way can outlast the ticket, so `wake` must own what it touches.
  void when_ready(std::function<void()> wake);
  /// Ends the wait with no call to `wake`: a ticket that is still queued becomes refused.
  void give_up();

  /// For a request that was refused later, before anything was sent: gives back all that the ticket took.
  void refund();

 private:
  friend class Limiter;
  Ticket(Limiter& limiter, std::unique_ptr<Reservation> reservation);

  Limiter* limiter_ = nullptr;
  std::unique_ptr<Reservation> reservation_;
};

}  // namespace penstock::limits
