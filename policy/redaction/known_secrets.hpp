#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "policy/redaction/matcher.hpp"
#include "policy/types/error.hpp"
#include "policy/types/secret.hpp"

namespace penstock::redaction {

/// Every secret that the process has held. One per process; safe on any thread.
class KnownSecrets {
 public:
  static constexpr std::size_t max_names = 65536;
  static constexpr std::size_t max_values_per_name = 8;
  static constexpr std::size_t max_secret_size = 64 * 1024;

  /// One thread's way to the current matcher. It takes a lock only after a secret was added.
  class View {
   public:
    explicit View(const KnownSecrets& secrets) : secrets_(secrets) {}

    /// Knows every secret whose `add` has returned. Copy the pointer to keep the matcher past the next call.
    const std::shared_ptr<const Matcher>& matcher() {
      if (version_ != secrets_.version_.load(std::memory_order_acquire)) refresh();
      return matcher_;
    }

   private:
    void refresh();

    const KnownSecrets& secrets_;
    std::uint64_t version_ = 0;
    std::shared_ptr<const Matcher> matcher_;
  };

  /// The name's earlier values stay known, up to max_values_per_name. A secret that this refuses must not be used.
  Status add(const std::string& name, const Secret& value);

  /// Never null. Takes a lock: workers use a View.
  std::shared_ptr<const Matcher> matcher() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Secret>> values_;  // Oldest first.
  mutable std::shared_ptr<const Matcher> matcher_;     // Built on first use, so that many adds cost one build.
  std::atomic<std::uint64_t> version_ = 1;
};

}  // namespace penstock::redaction
