#include "proxy/limits/ticket.hpp"

#include "proxy/limits/limiter.hpp"
#include "proxy/limits/reservation.hpp"

namespace penstock::limits {

Ticket::Ticket() = default;
Ticket::Ticket(Ticket&& other) noexcept = default;

Ticket::Ticket(Limiter& limiter, std::unique_ptr<Reservation> reservation)
    : limiter_(&limiter), reservation_(std::move(reservation)) {}

Ticket& Ticket::operator=(Ticket other) noexcept {
  std::swap(limiter_, other.limiter_);
  reservation_.swap(other.reservation_);
  return *this;
}

Ticket::~Ticket() {
  if (reservation_) limiter_->finish(*reservation_, false);
}

Ticket::State Ticket::state() const { return reservation_ ? reservation_->state.load() : State::granted; }

Refusal Ticket::refusal() const {
  Error error = reservation_->obstacle.error();
  const std::chrono::seconds retry_after(error.retry_after);
  return {std::move(error), retry_after};
}

void Ticket::when_ready(std::function<void()> wake) {
  if (reservation_) {
    limiter_->when_ready(*reservation_, std::move(wake));
  } else {
    wake();
  }
}

void Ticket::give_up() {
  if (reservation_) limiter_->give_up(*reservation_);
}

void Ticket::refund() {
  if (!reservation_ || state() != State::granted) return;
  limiter_->finish(*reservation_, true);
  reservation_.reset();
}

}  // namespace penstock::limits
