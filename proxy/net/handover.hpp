#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "proxy/net/loop.hpp"
#include "proxy/net/task.hpp"

namespace penstock::net {

/// Brings one value from any thread to a task on this thread's Loop. The sender may outlive the task and the Loop.
template <class T>
class Handover {
 public:
  using Receiver = std::function<void(T)>;

  /// If the value comes but the task never takes it, `unwanted` gets it, on either thread.
  explicit Handover(Receiver unwanted = {}) { slot_->unwanted = std::move(unwanted); }
  Handover(const Handover&) = delete;
  ~Handover() {
    std::unique_lock lock(slot_->mutex);
    slot_->loop = nullptr;
    lock.unlock();
    if (slot_->value && slot_->unwanted) slot_->unwanted(std::move(*slot_->value));
  }

  /// Call the result once.
  Receiver sender() const {
    return [slot = slot_](T value) {
      if (const std::scoped_lock lock(slot->mutex); slot->loop != nullptr) {
        slot->value.emplace(std::move(value));
        return slot->loop->post([slot] { slot->arrived.notify(); });
      }
      if (slot->unwanted) slot->unwanted(std::move(value));
    };
  }

  /// Call it before the task next waits for anything else.
  Task<T> value() {
    co_await slot_->arrived.wait();
    co_return *std::exchange(slot_->value, std::nullopt);
  }

 private:
  struct Slot {
    std::mutex mutex;
    Loop* loop = &Loop::current();  // Null once nobody waits.
    std::optional<T> value;
    Signal arrived;
    Receiver unwanted;
  };

  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

}  // namespace penstock::net
