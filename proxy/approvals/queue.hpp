#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/approvals/request.hpp"

namespace penstock::approvals {

/// Whose share of the queue a request takes: the grant's if there is one, else the tool's at that address.
struct Asker {
  std::string tool;
  std::string grant;
  std::string address;
  /// Only for a question. One asker's requests for one host wait together, and have one answer.
  std::string host;
};

using RequestPtr = std::shared_ptr<const Request>;

/// The requests that wait for a person. Each has one outcome, the first. Safe on any thread; it must outlive its seats.
class Queue {
  struct Waiter {
    std::string line;  // Its method and URL.
    std::function<void()> wake;
  };
  struct Entry {
    Asker asker;
    RequestPtr request;  // Set only while it waits.
    Instant deadline;
    std::list<Waiter> waiters;
    std::size_t seats = 0;
    Outcome outcome;
  };

 public:
  // Approvals and questions each have this much room.
  static constexpr std::size_t capacity = 256;
  static constexpr std::size_t client_share = 8;
  /// For a tool's clients that have no grant, since one sandbox may have many addresses.
  static constexpr std::size_t tool_share = 64;
  static constexpr std::size_t remembered_denials = 4096;

  /// Is told when a request starts to wait, and of its outcome. It runs under the queue's lock, so that it hears of
  /// them in order, and must neither block nor use the queue.
  using Observer = std::function<void(const Request&, const Outcome&)>;

  /// One request's place, taken before its body is read. Destroying it withdraws the request.
  class Seat {
   public:
    Seat(const Seat&) = delete;
    ~Seat();

    /// Call it once. `wake` runs when there is an outcome, on any thread and as the Observer does. Gives the time that
    /// is left, which is less than `timeout` for a request that joins a question.
    Duration ask(Request request, Duration timeout, std::function<void()> wake);
    /// Stops waiting. A request that has no outcome yet expires if its time is up, and is else withdrawn for `why`.
    Outcome finish(std::string_view why);

   private:
    friend class Queue;
    Seat(Queue& queue, std::list<Entry>::iterator entry) : queue_(queue), entry_(entry) { ++entry->seats; }

    Queue& queue_;
    std::list<Entry>::iterator entry_;
    std::optional<std::list<Waiter>::iterator> waiter_;
  };

  /// The requests that wait on one question.
  struct Company {
    std::size_t count = 0;
    std::vector<std::string> lines;  // The first few that differ.
  };

  Queue(const Clock& clock, Observer observer) : clock_(clock), observer_(std::move(observer)) {}

  /// Fails with `overloaded`.
  Result<std::unique_ptr<Seat>> take_seat(Asker asker);
  /// The outcome of this asker's last question about the host, if that was denied.
  std::optional<Outcome> denial_for(const Asker& asker) const;
  /// Oldest first.
  std::vector<RequestPtr> list() const;
  /// Null if no such request waits.
  RequestPtr find(std::string_view id) const;
  Company company_of(std::string_view id) const;
  /// False if no such request waits.
  bool decide(std::string_view id, Outcome decision);

 private:
  bool is_open(const Entry& entry) const { return entry.request && clock_.now() < entry.deadline; }
  auto has_id(std::string_view id) const {
    return [this, id](const Entry& entry) { return is_open(entry) && entry.request->id == id; };
  }
  void settle(Entry& entry, Outcome outcome);

  const Clock& clock_;
  const Observer observer_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
  std::deque<std::pair<Asker, Outcome>> denials_;  // Oldest first.
};

}  // namespace penstock::approvals
