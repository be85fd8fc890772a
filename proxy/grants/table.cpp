#include "proxy/grants/table.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "proxy/grants/token.hpp"

namespace penstock::grants {
namespace {

struct Hash {
  std::size_t operator()(const Digest& digest) const { return std::hash<std::string_view>()(digest.text()); }
  std::size_t operator()(const IpAddress& address) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(address.bytes().data()), address.bytes().size()});
  }
};

bool is_label_name(std::string_view name) {
  return !name.empty() && name.size() <= Table::max_label_name_size && std::ranges::all_of(name, [](char c) {
    return is_alphanumeric(c) || std::string_view("_-./").find(c) != std::string_view::npos;
  });
}

Result<std::string> labels_as_json(const Labels& labels, const redaction::Matcher& secrets) {
  if (labels.size() > Table::max_labels) {
    return Error{Reason::bad_request, fmt::format("a grant can have {} labels at most", Table::max_labels)};
  }
  boost::json::object json;
  for (const auto& [name, value] : labels) {
    if (!is_label_name(name)) {
      return Error{Reason::bad_request,
                   fmt::format("a label's name must be 1 to {} letters, digits or _-./", Table::max_label_name_size)};
    }
    if (value.size() > Table::max_label_value_size) {
      return Error{Reason::bad_request,
                   fmt::format("the label '{}' is longer than {} bytes", name, Table::max_label_value_size)};
    }
    json[secrets.masked_for_log(name)] = secrets.masked_for_log(value);
  }
  return json.empty() ? "" : to_json(json);
}

Status read_scope(Grant& grant) {
  if (grant.scope_text.empty()) return {};
  static const policy::Machine machine = policy::this_machine();
  Result<std::shared_ptr<const policy::Bounds>> scope = policy::load_scope(grant.scope_text, grant.tool, machine);
  if (!scope) return scope.error();
  grant.scope = std::move(*scope);
  return {};
}

std::string secret_name(const Grant& grant) { return "the token of grant " + grant.id; }

}  // namespace

Error table_is_full() {
  return {Reason::overloaded, fmt::format("{} grants are live, which is the most; revoke some", Table::max_grants)};
}

Error source_is_taken(const IpAddress& source, std::string_view holder) {
  return {Reason::bad_request,
          fmt::format("{} is the source of grant {}; revoke that first", source.to_string(), holder), 409};
}

struct Table::Indexes {
  struct Entry {
    std::shared_ptr<Grant> grant;
    std::vector<Instant> refusals;  // The recent ones, oldest first.
  };
  struct Ended {
    Digest digest;
    std::optional<IpAddress> source;
  };

  // Held for the whole of a change, so that the observer hears of changes in order. Lookups never wait for it.
  std::mutex changing;
  // Each view is of its grant's id.
  std::unordered_map<std::string_view, Entry> by_id;
  std::set<std::pair<Instant, std::string_view>> by_deadline;

  std::shared_mutex looking;  // Also needed to change these.
  std::unordered_map<Digest, GrantPtr, Hash> by_digest;
  std::unordered_map<IpAddress, GrantPtr, Hash> by_source;
  std::atomic<bool> has_sources = false;
  std::deque<Ended> ended;  // Oldest first.
  std::unordered_map<Digest, GrantPtr, Hash> ends;
  std::unordered_map<IpAddress, Digest, Hash> ended_sources;

  void remember(const Grant& grant) {
    ended.push_back({grant.digest, grant.source});
    const auto trace = std::make_shared<Grant>();
    trace->id = grant.id;
    trace->labels = grant.labels;
    trace->state = grant.state.load();
    ends[grant.digest] = trace;
    if (grant.source) ended_sources[*grant.source] = grant.digest;
    if (ended.size() <= max_grants) return;
    const auto& [digest, source] = ended.front();
    ends.erase(digest);
    const auto last = source ? ended_sources.find(*source) : ended_sources.end();
    if (last != ended_sources.end() && last->second == digest) ended_sources.erase(last);
    ended.pop_front();
  }
};

Table::Table(const Clock& clock, redaction::KnownSecrets& secrets, Observer observer)
    : clock_(clock), secrets_(secrets), observer_(std::move(observer)), indexes_(std::make_unique<Indexes>()) {}

Table::~Table() = default;

Result<Draft> Table::draft(const Terms& terms) const {
  Result<std::string> labels = labels_as_json(terms.labels, *secrets_.matcher());
  if (!labels) return labels.error();
  const auto grant = std::make_shared<Grant>();
  grant->number = random_number();
  grant->id = fmt::format("{:016x}", grant->number);
  grant->tool = terms.tool;
  grant->source = terms.source;
  grant->labels = std::move(*labels);
  grant->created_at = clock_.wall_time();
  if (terms.ttl) {
    grant->expiry = grant->created_at + *terms.ttl;
    grant->deadline = clock_.now() + *terms.ttl;
  }
  if (secrets_.matcher()->masked_for_log(terms.scope) != terms.scope)
    return Error{Reason::bad_request, "a rule of the grant holds a secret"};
  grant->scope_text = terms.scope;
  if (Status read = read_scope(*grant); !read) return read.error();
  Secret token = make_token();
  grant->digest = Digest::of(token.reveal());
  return Draft{grant, std::move(token)};
}

Result<Issued> Table::create(const Terms& terms) {
  Result<Draft> made = draft(terms);
  const std::lock_guard changing(indexes_->changing);
  while (made && indexes_->by_id.contains(made->grant->id)) made = draft(terms);
  if (!made) return made.error();

  end_overdue();
  if (indexes_->by_id.size() >= max_grants) return table_is_full();
  if (terms.source && indexes_->by_source.contains(*terms.source)) {
    return source_is_taken(*terms.source, indexes_->by_source.at(*terms.source)->id);
  }
  if (const Status known = scan_for(*made->grant, made->token); !known) {
    return Error{Reason::overloaded, known.error().message};
  }
  insert(made->grant);
  return Issued{made->grant, std::move(made->token)};
}

void Table::adopt(const std::shared_ptr<Grant>& grant) {
  if (!by_id(grant->id) && !read_scope(*grant)) return;
  const std::lock_guard changing(indexes_->changing);
  if (const auto known = indexes_->by_id.find(grant->id); known != indexes_->by_id.end()) {
    move_end(known->second.grant, grant->expiry, grant->deadline);
    if (grant->was_frozen) set_frozen(known->second.grant, grant->is_frozen);
    return;
  }
  end_overdue();
  const bool lacks_its_scope = !grant->scope_text.empty() && !grant->scope;
  if (!if_live(grant) || lacks_its_scope || indexes_->by_id.size() >= max_grants) return;
  // The registry's clock has ended the last holder a moment before ours.
  if (grant->source && indexes_->by_source.contains(*grant->source)) {
    end(indexes_->by_source.at(*grant->source)->id, State::expired);
  }
  insert(grant);
}

Status Table::scan_for(const Grant& grant, const Secret& token) const {
  if (Status known = secrets_.add(secret_name(grant), scanned_half(token)); !known) return known;
  grant.is_scanned_for = true;
  if (grant.state != State::live) secrets_.forget(secret_name(grant));  // It ended meanwhile, on another thread.
  return {};
}

void Table::insert(const std::shared_ptr<Grant>& grant) {
  observer_(grant, Change::create);
  indexes_->by_id.emplace(grant->id, Indexes::Entry{grant});
  indexes_->by_deadline.emplace(grant->deadline.load(), grant->id);
  const std::lock_guard looking(indexes_->looking);
  indexes_->by_digest.emplace(grant->digest, grant);
  if (grant->source) indexes_->by_source.emplace(*grant->source, grant);
  indexes_->has_sources = !indexes_->by_source.empty();
}

std::vector<GrantPtr> Table::list() const {
  std::vector<GrantPtr> live;
  const std::lock_guard changing(indexes_->changing);
  for (const auto& [id, entry] : indexes_->by_id) {
    if (GrantPtr grant = if_live(entry.grant)) live.push_back(std::move(grant));
  }
  std::ranges::sort(live, {}, &Grant::created_at);
  return live;
}

bool Table::revoke(std::string_view id) {
  const std::lock_guard changing(indexes_->changing);
  end_overdue();
  if (!indexes_->by_id.contains(id)) return false;
  end(id, State::revoked);
  return true;
}

GrantPtr Table::amend(std::string_view id, const Amendment& amendment) {
  const std::lock_guard changing(indexes_->changing);
  end_overdue();
  const auto found = indexes_->by_id.find(id);
  if (found == indexes_->by_id.end()) return nullptr;
  const std::shared_ptr<Grant>& grant = found->second.grant;
  if (amendment.ttl) move_end(grant, clock_.wall_time() + *amendment.ttl, clock_.now() + *amendment.ttl);
  if (amendment.frozen) set_frozen(grant, *amendment.frozen);
  return grant;
}

bool Table::note_refusal(std::string_view id, std::size_t count, Duration period) {
  const std::lock_guard changing(indexes_->changing);
  const auto found = indexes_->by_id.find(id);
  if (found == indexes_->by_id.end() || found->second.grant->is_frozen) return false;
  std::vector<Instant>& refusals = found->second.refusals;
  refusals.push_back(clock_.now());
  refusals.erase(refusals.begin(), std::ranges::upper_bound(refusals, refusals.back() - period));
  if (refusals.size() < count) return false;
  set_frozen(found->second.grant, true);
  return true;
}

void Table::move_end(const std::shared_ptr<Grant>& grant, WallTime expiry, Instant deadline) {
  // A copy has the time only to the microsecond.
  if (std::chrono::abs(grant->expiry.load() - expiry) < std::chrono::microseconds(1)) return;
  indexes_->by_deadline.erase({grant->deadline.load(), grant->id});
  indexes_->by_deadline.emplace(deadline, grant->id);
  grant->expiry = expiry;
  grant->deadline = deadline;
  observer_(grant, Change::extend);
}

void Table::set_frozen(const std::shared_ptr<Grant>& grant, bool is_frozen) {
  if (grant->is_frozen.exchange(is_frozen) == is_frozen) return;
  grant->was_frozen = true;
  indexes_->by_id.at(grant->id).refusals.clear();
  observer_(grant, is_frozen ? Change::freeze : Change::thaw);
}

void Table::expire() {
  const std::lock_guard changing(indexes_->changing);
  end_overdue();
}

void Table::end_overdue() {
  const auto& queue = indexes_->by_deadline;
  for (const Instant now = clock_.now(); !queue.empty() && queue.begin()->first <= now;) {
    end(queue.begin()->second, State::expired);
  }
}

void Table::end(std::string_view id, State state) {
  const Indexes::Entry entry = std::move(indexes_->by_id.extract(id).mapped());
  Grant& grant = *entry.grant;
  grant.state = state;
  indexes_->by_deadline.erase({grant.deadline.load(), grant.id});
  {
    const std::lock_guard looking(indexes_->looking);
    indexes_->by_digest.erase(grant.digest);
    indexes_->remember(grant);
    if (grant.source) indexes_->by_source.erase(*grant.source);
    indexes_->has_sources = !indexes_->by_source.empty();
  }
  observer_(entry.grant, state == State::revoked ? Change::revoke : Change::expire);
  secrets_.forget(secret_name(grant));
}

GrantPtr Table::if_live(const GrantPtr& grant) const { return grant->is_live(clock_.now()) ? grant : nullptr; }

GrantPtr Table::by_token(std::string_view token) const {
  const Digest digest = Digest::of(token);
  std::shared_lock looking(indexes_->looking);
  const auto found = indexes_->by_digest.find(digest);
  GrantPtr grant = found == indexes_->by_digest.end() ? nullptr : if_live(found->second);
  looking.unlock();
  if (grant && !grant->is_scanned_for && !scan_for(*grant, Secret(token))) return nullptr;
  return grant;
}

GrantPtr Table::by_id(std::string_view id) const {
  const std::lock_guard changing(indexes_->changing);
  const auto found = indexes_->by_id.find(id);
  return found == indexes_->by_id.end() ? nullptr : if_live(found->second.grant);
}

GrantPtr Table::ended(std::string_view token) const {
  const Digest digest = Digest::of(token);
  const std::shared_lock looking(indexes_->looking);
  if (const auto held = indexes_->by_digest.find(digest); held != indexes_->by_digest.end()) {
    return if_live(held->second) ? nullptr : held->second;
  }
  const auto found = indexes_->ends.find(digest);
  return found == indexes_->ends.end() ? nullptr : found->second;
}

GrantPtr Table::ended(const IpAddress& source) const {
  const std::shared_lock looking(indexes_->looking);
  if (const auto held = indexes_->by_source.find(source); held != indexes_->by_source.end()) {
    return if_live(held->second) ? nullptr : held->second;
  }
  const auto last = indexes_->ended_sources.find(source);
  const auto found = last == indexes_->ended_sources.end() ? indexes_->ends.end() : indexes_->ends.find(last->second);
  return found == indexes_->ends.end() ? nullptr : found->second;
}

GrantPtr Table::by_source(const IpAddress& address) const {
  if (!indexes_->has_sources) return nullptr;
  const std::shared_lock looking(indexes_->looking);
  const auto found = indexes_->by_source.find(address);
  return found == indexes_->by_source.end() ? nullptr : if_live(found->second);
}

}  // namespace penstock::grants
