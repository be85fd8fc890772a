#include "proxy/limits/ticket.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/limits/limiter.hpp"
#include "proxy/limits/reservation.hpp"

namespace penstock::limits {
namespace {

using namespace std::chrono_literals;

std::string unit_of(std::chrono::seconds period) {
  if (period == 1s) return "s";
  if (period == 1min) return "min";
  if (period == 1h) return "h";
  if (period == 24h) return "day";
  return fmt::format("{}s", period.count());
}

std::string describe(const Terms& terms) {
  const std::string figure = terms.kind == policy::Limit::Kind::concurrent
                                 ? fmt::format("concurrent: {}", terms.count)
                                 : fmt::format("requests: {}/{}", terms.count, unit_of(terms.period));
  return fmt::format("the {}'s limit {{{}{}}}", terms.of_rule ? "rule" : "tool", figure,
                     terms.per == policy::Limit::Per::client ? ", per: client" : "");
}

std::string describe(Obstacle::Kind kind) {
  switch (kind) {
    case Obstacle::Kind::too_many_clients:
      return fmt::format("is already tracking {} other clients", Limiter::max_clients);
    case Obstacle::Kind::queue_full:
      return fmt::format("is reached, and {} requests are already waiting", Limiter::max_queued);
    case Obstacle::Kind::waited_too_long:
      return fmt::format("is reached, and no slot came free in {} s", queue_timeout.count());
    case Obstacle::Kind::used_up:
      break;
  }
  return "is used up";
}

}  // namespace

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
  const Obstacle& obstacle = reservation_->obstacle;
  const auto retry_after = std::max(std::chrono::ceil<std::chrono::seconds>(obstacle.wait), 1s);
  return {{Reason::rate_limited,
           fmt::format("{} {}; retry in {} s", describe(obstacle.terms), describe(obstacle.kind), retry_after.count())},
          retry_after};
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
