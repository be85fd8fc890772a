#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "proxy/net/loop.hpp"
#include "proxy/net/task.hpp"

namespace penstock::store {

/// Brings one value from another thread to a task on this thread's Loop, which must outlive the delivery.
template <class T>
class Handover {
 public:
  using Receiver = std::function<void(T)>;

  /// Safe on any thread. If the task has been cancelled, `unwanted` gets the value, on the task's thread.
  Receiver deliverer(Receiver unwanted = {}) {
    slot_->unwanted = std::move(unwanted);
    return [&loop = net::Loop::current(), slot = slot_](T value) {
      loop.post([slot, value = std::move(value)]() mutable {
        slot->value.emplace(std::move(value));
        slot->filled.notify();
        slot->settle();
      });
    };
  }

  net::Task<T> value() {
    while (!slot_->value) co_await slot_->filled.wait();
    slot_->unwanted = nullptr;
    co_return std::move(*slot_->value);
  }

  Handover() = default;
  Handover(const Handover&) = delete;
  ~Handover() {
    slot_->abandoned = true;
    slot_->settle();
  }

 private:
  struct Slot {
    void settle() {
      if (abandoned && value && unwanted) unwanted(std::move(*value));
    }

    std::optional<T> value;
    net::Signal filled;
    Receiver unwanted;
    bool abandoned = false;
  };

  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

}  // namespace penstock::store
