#include "policy/redaction/known_secrets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/lanes.hpp"
#include "policy/redaction/spellings.hpp"

namespace penstock::redaction {
namespace {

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
  const auto known = std::ranges::find_if(values, [&](const Value& old) { return old.secret.matches(value.reveal()); });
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
  for (const Value& value : entry.mapped()) unlearn(value);
  publish();
}

void KnownSecrets::set_detectors(std::shared_ptr<const DetectorSet> detectors) {
  const std::lock_guard lock(mutex_);
  detectors_ = detectors && !detectors->empty() ? std::move(detectors) : nullptr;
  publish();
}

KnownSecrets::Value KnownSecrets::learn(const Secret& secret) {
  Value value{secret, {}};
  if (secret.size() < min_traffic_secret_size) {
    if (secret.size() > 0) short_secrets_.push_back(secret);
    return value;
  }
  for (Secret& spelling : spellings_of(secret)) {
    if (spelling.size() >= LiteralSet::min_size) value.spellings.push_back(literals_->add(std::move(spelling)));
  }
  sizes_.insert(secret.size());
  if (spans_words(secret)) ++spanning_words_;
  return value;
}

void KnownSecrets::unlearn(const Value& value) {
  if (value.spellings.empty()) {
    const auto same = [&](const Secret& each) { return each.matches(value.secret.reveal()); };
    if (const auto at = std::ranges::find_if(short_secrets_, same); at != short_secrets_.end())
      short_secrets_.erase(at);
    return;
  }
  for (const LiteralSet::Handle spelling : value.spellings) literals_->remove(spelling);
  sizes_.erase(sizes_.find(value.secret.size()));
  if (spans_words(value.secret)) --spanning_words_;
}

void KnownSecrets::publish() {
  matcher_.reset();
  version_.fetch_add(1, std::memory_order_release);
}

std::shared_ptr<const Matcher> KnownSecrets::matcher() const {
  const std::lock_guard lock(mutex_);
  if (!matcher_) {
    matcher_ = std::make_shared<const Matcher>(Matcher::Parts{.literals = literals_,
                                                              .filter = literals_->filter(),
                                                              .longest_secret = sizes_.empty() ? 0 : *sizes_.rbegin(),
                                                              .a_secret_spans_words = spanning_words_ > 0,
                                                              .short_secrets = short_secrets_,
                                                              .detectors = detectors_});
  }
  return matcher_;
}

}  // namespace penstock::redaction
