#include "proxy/approvals/queue.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace penstock::approvals {
namespace {

Error full(std::size_t count, std::string_view whose) {
  return {.reason = Reason::overloaded,
          .message = fmt::format("{} requests{} already wait for approval; try again when some have been decided",
                                 count, whose),
          .retry_after = 5};
}

}  // namespace

Result<std::unique_ptr<Queue::Seat>> Queue::take_seat(Asker asker) {
  const std::scoped_lock lock(mutex_);
  std::size_t of_client = 0;
  std::size_t of_tool = 0;
  for (const Entry& entry : entries_) {
    if (entry.asker.tool != asker.tool || entry.asker.grant != asker.grant) continue;
    ++of_tool;
    if (!asker.grant.empty() || entry.asker.address == asker.address) ++of_client;
  }
  if (of_client == client_share) return full(of_client, " of this client");
  if (of_tool == tool_share) return full(of_tool, " of this tool");
  if (entries_.size() == capacity) return full(capacity, "");
  return std::unique_ptr<Seat>(new Seat(*this, entries_.insert(entries_.end(), {std::move(asker)})));
}

std::vector<RequestPtr> Queue::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestPtr> waiting;
  for (const Entry& entry : entries_) {
    if (is_open(entry)) waiting.push_back(entry.request);
  }
  return waiting;
}

bool Queue::decide(std::string_view id, Outcome decision) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return is_open(entry) && entry.request->id == id; });
  if (found == entries_.end()) return false;
  settle(*found, std::move(decision));
  found->wake();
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
  queue_.entries_.erase(entry_);
}

void Queue::Seat::ask(Request request, Duration timeout, std::function<void()> wake) {
  const std::scoped_lock lock(queue_.mutex_);
  request.created_at = queue_.clock_.wall_time();
  request.expires_at = request.created_at + timeout;
  entry_->request = std::make_shared<const Request>(std::move(request));
  entry_->deadline = queue_.clock_.now() + timeout;
  entry_->wake = std::move(wake);
  queue_.entries_.splice(queue_.entries_.end(), queue_.entries_, entry_);
  queue_.observer_(*entry_->request, entry_->outcome);
}

Outcome Queue::Seat::finish(std::string_view why) {
  const std::scoped_lock lock(queue_.mutex_);
  if (queue_.is_open(*entry_)) {
    queue_.settle(*entry_, {.state = State::withdrawn, .message = std::string(why)});
  } else if (entry_->request) {
    queue_.settle(*entry_, {.state = State::expired});
  }
  return entry_->outcome;
}

}  // namespace penstock::approvals
