#include "policy/redaction/known_secrets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/lanes.hpp"
#include "policy/redaction/spellings.hpp"

namespace penstock::redaction {
namespace {

static_assert(max_spelling_growth * KnownSecrets::max_secret_size <= CountedSet::value_mask,
              "the size of any spelling must fit");

bool spans_words(const Secret& secret) { return find_byte(secret.reveal(), 0, ends_word) < secret.size(); }

}  // namespace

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
  std::vector<Value>& values = values_[name];
  const auto known = std::ranges::find_if(values, [&](Value old) { return old->matches(value.reveal()); });
  if (known != values.end()) {
    // Back in use, so it must be the last to be forgotten.
    std::rotate(known, known + 1, values.end());
    return {};
  }
  if (values.size() == max_values_per_name) {
    unlearn(values.front());
    values.erase(values.begin());
  }
  values.push_back(learn(value));
  publish();
  return {};
}

void KnownSecrets::forget(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto entry = values_.extract(name);
  if (entry.empty()) return;
  for (const Value value : entry.mapped()) unlearn(value);
  publish();
}

void KnownSecrets::set_detectors(std::shared_ptr<const DetectorSet> detectors) {
  const std::lock_guard lock(mutex_);
  detectors_ = detectors && !detectors->empty() ? std::move(detectors) : nullptr;
  publish();
}

KnownSecrets::Value KnownSecrets::learn(const Secret& secret) {
  if (secret.size() >= min_traffic_secret_size) {
    ++count_of_size_[secret.size()];
    if (spans_words(secret)) ++spanning_words_;
  } else if (secret.size() > 0) {
    short_secrets_.push_back(secret);
  }
  return literals_->add(secret);
}

void KnownSecrets::unlearn(Value value) {
  if (value->size() >= min_traffic_secret_size) {
    if (--count_of_size_[value->size()] == 0) count_of_size_.erase(value->size());
    if (spans_words(*value)) --spanning_words_;
  } else if (value->size() > 0) {
    short_secrets_.erase(
        std::ranges::find_if(short_secrets_, [&](const Secret& each) { return each.matches(value->reveal()); }));
  }
  literals_->remove(value);
}

void KnownSecrets::publish() {
  matcher_.reset();
  version_.fetch_add(1, std::memory_order_release);
}

std::shared_ptr<const Matcher> KnownSecrets::matcher() const {
  const std::lock_guard lock(mutex_);
  if (!matcher_) {
    matcher_ = std::make_shared<const Matcher>(
        Matcher::Parts{.literals = literals_,
                       .filter = literals_->filter(),
                       .longest_secret = count_of_size_.empty() ? 0 : count_of_size_.rbegin()->first,
                       .a_secret_spans_words = spanning_words_ > 0,
                       .short_secrets = short_secrets_,
                       .detectors = detectors_});
  }
  return matcher_;
}

}  // namespace penstock::redaction
