#include "proxy/approvals/queue.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace penstock::approvals {
namespace {

constexpr std::size_t max_company_lines = 10;
constexpr std::size_t max_line_size = 512;

Error full(std::size_t count, std::string_view whose) {
  return {.reason = Reason::overloaded,
          .message = fmt::format("{} requests{} already wait for approval; try again when some have been decided",
                                 count, whose),
          .retry_after = 5};
}

bool share_a_tool(const Asker& a, const Asker& b) { return a.tool == b.tool && a.grant == b.grant; }
bool are_one_client(const Asker& a, const Asker& b) {
  return share_a_tool(a, b) && (!a.grant.empty() || a.address == b.address);
}
bool ask_the_same(const Asker& a, const Asker& b) {
  return !a.host.empty() && a.host == b.host && are_one_client(a, b);
}

}  // namespace

Result<std::unique_ptr<Queue::Seat>> Queue::take_seat(Asker asker) {
  const std::scoped_lock lock(mutex_);
  std::size_t of_client = 0;
  std::size_t of_tool = 0;
  std::size_t of_kind = 0;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const bool is_over = entry->outcome.state != State::waiting || (entry->request && !is_open(*entry));
    if (entry->asker.host.empty() != asker.host.empty() || (is_over && !asker.host.empty())) continue;
    if (ask_the_same(entry->asker, asker)) return std::unique_ptr<Seat>(new Seat(*this, entry));
    ++of_kind;
    of_tool += share_a_tool(entry->asker, asker) ? 1 : 0;
    of_client += are_one_client(entry->asker, asker) ? 1 : 0;
  }
  if (of_client == client_share) return full(of_client, " of this client");
  if (of_tool == tool_share) return full(of_tool, " of this tool");
  if (of_kind == capacity) return full(capacity, "");
  return std::unique_ptr<Seat>(new Seat(*this, entries_.insert(entries_.end(), {std::move(asker)})));
}

std::optional<Outcome> Queue::denial_for(const Asker& asker) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(denials_, [&](const auto& each) { return ask_the_same(each.first, asker); });
  return found == denials_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<RequestPtr> Queue::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestPtr> waiting;
  for (const Entry& entry : entries_) {
    if (is_open(entry)) waiting.push_back(entry.request);
  }
  return waiting;
}

RequestPtr Queue::find(std::string_view id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, has_id(id));
  return found == entries_.end() ? nullptr : found->request;
}

Queue::Company Queue::company_of(std::string_view id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, has_id(id));
  if (found == entries_.end()) return {};
  Company company{.count = found->waiters.size()};
  for (const Waiter& waiter : found->waiters) {
    if (company.lines.size() == max_company_lines) break;
    if (std::ranges::count(company.lines, waiter.line) == 0) company.lines.push_back(waiter.line);
  }
  return company;
}

bool Queue::decide(std::string_view id, Outcome decision) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, has_id(id));
  if (found == entries_.end()) return false;
  if (decision.state == State::denied && !found->asker.host.empty()) {
    denials_.emplace_back(found->asker, decision);
    if (denials_.size() > remembered_denials) denials_.pop_front();
  }
  settle(*found, std::move(decision));
  for (const Waiter& waiter : found->waiters) waiter.wake();
  return true;
}

void Queue::settle(Entry& entry, Outcome outcome) {
  entry.outcome = std::move(outcome);
  observer_(*entry.request, entry.outcome);
  entry.request.reset();
}

Queue::Seat::~Seat() {
  finish("its exchange ended");
  const std::scoped_lock lock(queue_.mutex_);
  if (--entry_->seats == 0) queue_.entries_.erase(entry_);
}

Duration Queue::Seat::ask(Request request, Duration timeout, std::function<void()> wake) {
  const std::scoped_lock lock(queue_.mutex_);
  const Instant now = queue_.clock_.now();
  if (entry_->outcome.state != State::waiting) return Duration::zero();
  const std::string line = request.method + ' ' + request.url.substr(0, max_line_size);
  waiter_ = entry_->waiters.insert(entry_->waiters.end(), {line, std::move(wake)});
  if (entry_->request) return entry_->deadline - now;

  request.created_at = queue_.clock_.wall_time();
  request.expires_at = request.created_at + timeout;
  entry_->request = std::make_shared<const Request>(std::move(request));
  entry_->deadline = now + timeout;
  queue_.entries_.splice(queue_.entries_.end(), queue_.entries_, entry_);
  queue_.observer_(*entry_->request, entry_->outcome);
  return timeout;
}

Outcome Queue::Seat::finish(std::string_view why) {
  const std::scoped_lock lock(queue_.mutex_);
  if (waiter_) entry_->waiters.erase(*std::exchange(waiter_, std::nullopt));
  if (queue_.is_open(*entry_)) {
    Outcome withdrawn{.state = State::withdrawn, .message = std::string(why)};
    if (entry_->waiters.empty()) queue_.settle(*entry_, withdrawn);
    return withdrawn;
  }
  if (entry_->request) queue_.settle(*entry_, {.state = State::expired});
  return entry_->outcome;
}

}  // namespace penstock::approvals
