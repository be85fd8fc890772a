#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"
#include "policy/redaction/literal_set.hpp"
#include "policy/redaction/matcher.hpp"

namespace penstock::redaction {

/// The secrets that the process holds, and its detectors. One per process; safe on any thread.
class KnownSecrets {
 public:
  static constexpr std::size_t max_names = 1024 * 1024;
  static constexpr std::size_t max_values_per_name = 8;
  static constexpr std::size_t max_secret_size = 64 * 1024;

  /// One thread's way to the current matcher. It takes a lock only after a change.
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
  /// The cost does not grow with the number of secrets.
  Status add(const std::string& name, const Secret& value);
  /// Drops every value of the name, from matchers that are in use too.
  void forget(const std::string& name);
  /// There are none until this is called. Matchers that are in use keep the ones they have.
  void set_detectors(std::shared_ptr<const DetectorSet> detectors);

  /// Never null. Takes a lock: workers use a View.
  std::shared_ptr<const Matcher> matcher() const;

 private:
  using Value = LiteralSet::Handle;

  Value learn(const Secret& secret);
  void unlearn(Value value);
  void publish();

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Value>> values_;  // Oldest first.
  std::shared_ptr<LiteralSet> literals_ = std::make_shared<LiteralSet>();
  std::map<std::size_t, std::size_t> count_of_size_;  // Of the secrets that are sought in traffic.
  std::size_t spanning_words_ = 0;
  std::vector<Secret> short_secrets_;
  std::shared_ptr<const DetectorSet> detectors_;
  mutable std::shared_ptr<const Matcher> matcher_;  // Made on first use.
  std::atomic<std::uint64_t> version_ = 1;
};

}  // namespace penstock::redaction
