#include "policy/redaction/known_secrets.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace penstock::redaction {

void KnownSecrets::View::refresh() {
  version_ = secrets_.version_.load(std::memory_order_acquire);
  // A reference count of its own keeps workers from writing to one cache line on every request.
  const auto owner = std::make_shared<std::shared_ptr<const Matcher>>(secrets_.matcher());
  matcher_ = {owner, owner->get()};
}

Status KnownSecrets::add(const std::string& name, const Secret& value) {
  if (value.size() > max_secret_size) {
    return Error{Reason::bad_configuration,
                 fmt::format("{} is over {} bytes, too long to mask", name, max_secret_size)};
  }
  const std::lock_guard lock(mutex_);
  if (values_.size() >= max_names && !values_.contains(name)) {
    return Error{Reason::bad_configuration, fmt::format("no room for {}: {} secrets are known", name, max_names)};
  }
  std::vector<Secret>& values = values_[name];
  const auto known = std::ranges::find_if(values, [&](const Secret& old) { return old.matches(value.reveal()); });
  if (known != values.end()) {
    // Back in use, so it must be the last to be forgotten.
    std::rotate(known, known + 1, values.end());
    return {};
  }
  if (values.size() == max_values_per_name) values.erase(values.begin());
  values.push_back(value);
  matcher_.reset();
  version_.fetch_add(1, std::memory_order_release);
  return {};
}

std::shared_ptr<const Matcher> KnownSecrets::matcher() const {
  const std::lock_guard lock(mutex_);
  if (!matcher_) {
    std::vector<Secret> all;
    for (const auto& [name, values] : values_) all.insert(all.end(), values.begin(), values.end());
    matcher_ = std::make_shared<const Matcher>(all);
  }
  return matcher_;
}

}  // namespace penstock::redaction
