#include "proxy/redis/shared_grants.hpp"

#include <unordered_set>

#include "proxy/net/handover.hpp"
#include "proxy/redis/client.hpp"
#include "proxy/redis/grant_calls.hpp"

namespace penstock::redis {

void SharedGrants::start() {
  client_.spawn([this] { return follow(); });
}

void SharedGrants::note_revoked(const grants::Grant& grant) {
  constexpr std::size_t max_remembered = 131072;
  const std::scoped_lock lock(mutex_);
  if (revoked_.insert(grant.number).second) revoked_in_order_.emplace_back(grant.number, grant.deadline.load());
  while (!revoked_.empty() && (revoked_.size() > max_remembered || revoked_in_order_.front().second <= clock_.now())) {
    revoked_.erase(revoked_in_order_.front().first);
    revoked_in_order_.pop_front();
  }
}

bool SharedGrants::was_revoked(const grants::Grant& grant) {
  const std::scoped_lock lock(mutex_);
  return revoked_.contains(grant.number);
}

bool SharedGrants::is_current() const { return client_.is_connected() && clock_.now() < current_until_.load(); }

net::Task<Status> SharedGrants::catch_up() {
  net::Handover<Status> handover;
  client_.spawn([this, receiver = handover.sender()] { return enlist(receiver); });
  co_return co_await handover.value();
}

net::Task<Result<grants::Issued>> SharedGrants::create(grants::Terms terms) {
  Result<grants::Draft> draft = table_.draft(terms);
  if (!draft) co_return draft.error();
  Call call = call_to_create(*draft->grant, terms.ttl);
  const Result<Answer> answer = co_await client_.ask(std::move(call));
  if (answer && answer->size() == 2 && terms.source) co_return grants::source_is_taken(*terms.source, answer->back());
  if (answer && answer->size() == 1 && answer->front() == "full") co_return grants::table_is_full();

  Status known = unavailable();
  if (answer) known = co_await catch_up();
  if (!known) {
    client_.send(call_to_revoke(draft->grant->id));  // Nobody will hold its token, but it would keep its source.
    co_return known.error();
  }
  grants::GrantPtr grant = table_.by_token(draft->token.reveal());
  if (!grant) grant = draft->grant;  // It has ended already.
  // A replica asks about a token that it does not know. An address gives it no cause to, so this waits for its poll.
  if (terms.source) co_await net::sleep_for(2 * poll_interval);
  co_return grants::Issued{std::move(grant), std::move(draft->token)};
}

net::Task<Result<bool>> SharedGrants::revoke(std::string id) {
  const Result<Answer> answer = co_await client_.ask(call_to_revoke(id));
  if (!answer) co_return answer.error();
  table_.revoke(id);
  // Moves the cursor past this change, so that a snapshot from before it is noticed. The revocation stands either way.
  [[maybe_unused]] const Status followed = co_await catch_up();
  co_return number_at(*answer, 0) == 1;
}

net::Task<Result<grants::GrantPtr>> SharedGrants::amend(std::string id, grants::Amendment amendment) {
  const Result<Answer> answer = co_await client_.ask(call_to_amend(id, amendment));
  if (!answer) co_return answer.error();
  if (const Status followed = co_await catch_up(); !followed) co_return followed.error();
  co_return table_.by_id(id);
}

void SharedGrants::spread_freeze(const std::string& id) { client_.send(call_to_amend(id, {.frozen = true})); }

net::Task<> SharedGrants::enlist(Receiver receiver) {
  waiting_.push_back(std::move(receiver));
  enlisted_.notify();
  co_return;
}

net::Task<> SharedGrants::demand() {
  while (waiting_.empty()) co_await enlisted_.wait();
}

net::Task<> SharedGrants::follow() {
  for (;;) {
    const std::vector<Receiver> served = std::exchange(waiting_, {});
    const Instant asked = clock_.now();
    const Result<Answer> answer = co_await client_.ask(call_for_changes(cursor_));
    const Status applied = answer ? apply(*answer, asked) : Status(answer.error());
    if (!applied) cursor_.clear();  // The store may come back from a snapshot.
    current_until_ = applied ? asked + max_staleness : Instant::min();
    for (const Receiver& receiver : served) receiver(applied);

    net::Task<> pause = net::sleep_for(poll_interval);
    net::Task<> wanted = demand();
    co_await net::first_of(pause, wanted);
  }
}

Status SharedGrants::apply(const Answer& answer, Instant asked) {
  constexpr std::size_t first_pair = 3;
  if (answer.size() < first_pair || answer.size() % 2 == 0) return unavailable();
  const WallTime stored_now{std::chrono::microseconds(number_at(answer, 0))};

  // What has ended goes first, since its source may have been given to another.
  std::vector<std::shared_ptr<grants::Grant>> live;
  std::unordered_set<std::string_view> live_ids;
  for (std::size_t i = first_pair; i < answer.size(); i += 2) {
    if (std::shared_ptr<grants::Grant> stored = parse_grant(answer[i], answer[i + 1], stored_now, asked)) {
      live.push_back(std::move(stored));
      live_ids.insert(answer[i]);
    } else {
      table_.revoke(answer[i]);
    }
  }
  if (answer[2] == "all") {
    for (const grants::GrantPtr& grant : table_.list()) {
      if (!live_ids.contains(grant->id)) table_.revoke(grant->id);
    }
  }
  cursor_ = answer[1];
  for (const std::shared_ptr<grants::Grant>& stored : live) {
    if (was_revoked(*stored)) {
      client_.send(call_to_revoke(stored->id));
      cursor_.clear();  // So that it is seen again if that call is lost.
    } else {
      table_.adopt(stored);
      // The store missed the freeze, or has come back from before it.
      const grants::GrantPtr own = stored->was_frozen ? nullptr : table_.by_id(stored->id);
      if (own && own->is_frozen) spread_freeze(own->id);
    }
  }
  return {};
}

}  // namespace penstock::redis
