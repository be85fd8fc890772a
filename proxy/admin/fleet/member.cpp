#include "proxy/admin/fleet/member.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

#include <fmt/format.h>

#include "proxy/admin/approval_routes.hpp"
#include "proxy/admin/service/terms.hpp"
#include "proxy/audit/write/id.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/until.hpp"

namespace penstock::server {
namespace {

/// More changes wait for the next beat, so that no script holds the store up for long.
constexpr std::size_t max_beat_size = std::size_t{1} << 20U;
constexpr std::string_view json_lines = "application/jsonl";

/// What deciding and the console need. Whoever can write to the store can call these.
constexpr std::pair<std::string_view, std::string_view> relayed_routes[] = {
    {"GET", "/v1/approvals/{id}"}, {"POST", "/v1/approvals/{id}"}, {"GET", "/v1/rules"},
    {"POST", "/v1/rules"},         {"DELETE", "/v1/rules/{id}"},   {"GET", "/v1/records/{id}"}};

/// Removes an entry from a map when its task ends or is cancelled.
template <class Map>
struct Eraser {
  ~Eraser() { map.erase(key); }

  Map& map;
  typename Map::key_type key;
};

}  // namespace

Member::Member(Parts parts, const std::vector<Route>& routes)
    : parts_(std::move(parts)), instance_(audit::Id::generate().text()) {
  std::ranges::copy_if(routes, std::back_inserter(routes_), [](const Route& route) {
    return std::ranges::count(relayed_routes, std::pair(route.method, route.path)) != 0;
  });
}

boost::json::object Member::describe() const {
  const State state = parts_.state();
  return {{"instance", instance_},
          {"name", as_json_text(parts_.replica)},
          {"version", parts_.version},
          {"policy", state.policy},
          {"draining", state.draining},
          {"connections", state.connections},
          {"waiting", parts_.queue.list().size()}};
}

redis::Roster::Beat Member::next_beat() {
  redis::Roster::Beat beat{.description = to_json(describe()), .starts_afresh = !is_in_step_};
  if (beat.starts_afresh) published_.clear();
  std::map<std::string, std::string> gone = std::exchange(published_, {});
  std::size_t size = 0;
  for (const approvals::RequestPtr& request : parts_.queue.list()) {
    const bool is_known = published_.insert(gone.extract(request->id)).inserted;
    if ((is_known && !request->is_question()) || size >= max_beat_size) continue;
    std::string text = to_json(listed_json(parts_.queue, *request, parts_.replica));
    std::string& last = published_[request->id];
    if (text == last) continue;
    if (request->is_question()) last = text;
    size += text.size();
    beat.changes.emplace_back(request->id, std::move(text));
  }
  for (const auto& [id, text] : gone) beat.changes.emplace_back(id, "");
  return beat;
}

net::Task<> Member::run(redis::Roster& roster) {
  roster_ = &roster;
  net::TaskGroup tasks;
  for (;;) {
    // Replies follow a beat, so that a caller who has decided a request no longer finds it listed.
    Outbox replies = std::exchange(outbox_, {});
    net::Task<Result<redis::Roster::News>> beating = roster.beat(next_beat());
    Result<redis::Roster::News> news = co_await beating;
    is_in_step_ = news && news->waiting == published_.size();
    for (auto& [instance, text] : replies) tasks.add(post_reply(std::move(instance), std::move(text)));
    if (news) {
      for (const std::string& text : news->messages) {
        if (std::optional<Message> message = Message::parse(text)) receive(std::move(*message), tasks);
      }
    }
    if (!outbox_.empty()) continue;
    net::Task<> pause = net::sleep_for(net::Loop::current().now() < quick_until_ ? quick_interval : beat_interval);
    co_await net::until(woken_, pause);
  }
}

void Member::hurry() {
  quick_until_ = net::Loop::current().now() + beat_interval + 2 * quick_interval;
  woken_.notify();
}

void Member::receive(Message message, net::TaskGroup& tasks) {
  if (!message.is_reply()) {
    if (calls_served_ < redis::Roster::inbox_capacity) tasks.add(serve(std::move(message)));
  } else if (const auto waiter = awaited_.extract(message.number)) {
    waiter.mapped()(std::move(message));
  }
}

net::Task<> Member::serve(Message call) {
  ++calls_served_;
  net::Task<Reply> answering =
      answer(call.method, call.path, {.body = call.body, .uid = call.uid, .origin = call.origin});
  Reply reply = co_await answering;
  --calls_served_;
  if (reply.body.size() > max_reply_size) {
    reply = error_reply(413, "too_large",
                        fmt::format("the reply is too long to pass through the store; ask replica {}", parts_.replica),
                        parts_.secrets);
  }
  const Message message{.number = call.number,
                        .body = std::move(reply.body),
                        .status = reply.status,
                        .is_lines = reply.content_type == json_lines};
  outbox_.emplace_back(call.sender, message.format());
  hurry();
}

net::Task<> Member::post_reply(std::string instance, std::string text) {
  // If it is lost, its caller's time runs out.
  [[maybe_unused]] const Result<bool> posted = co_await roster_->post(instance, std::move(text));
}

const Route* Member::find_route(std::string_view method, std::string_view path) const {
  const auto found = std::ranges::find_if(
      routes_, [&](const Route& route) { return route.method == method && match(route.path, path); });
  return found == routes_.end() ? nullptr : &*found;
}

net::Task<Reply> Member::answer(std::string_view method, std::string_view path, Call call) const {
  const Route* route = find_route(method, path);
  if (route == nullptr) co_return error_reply(bad_terms("that route cannot be relayed"), parts_.secrets);
  call.id = match(route->path, path).value_or("");
  co_return co_await answer_of(*route, call);
}

net::Task<Reply> Member::relay(std::string instance, std::string method, std::string path, const Call& call) {
  if (instance == instance_ || find_route(method, path) == nullptr) co_return co_await answer(method, path, call);
  const Error unknown = not_found("no running replica has this instance id");
  if (roster_ == nullptr) co_return error_reply(unknown, parts_.secrets);

  const Message message{.number = ++calls_made_,
                        .body = std::string(call.body),
                        .sender = instance_,
                        .method = method,
                        .path = path,
                        .uid = call.uid,
                        .origin = {parts_.replica, call.uid && method != "GET" ? user_name_of(*call.uid) : ""}};
  net::Handover<Message> handover;
  awaited_[message.number] = handover.sender();
  const Eraser<decltype(awaited_)> eraser{awaited_, message.number};
  net::Task<std::optional<Message>> replying = net::within(patience, handover.value());
  net::Task<Result<bool>> posting = roster_->post(instance, message.format());
  const Result<bool> posted = co_await posting;
  if (!posted) co_return error_reply(posted.error(), parts_.secrets);
  if (!*posted) co_return error_reply(unknown, parts_.secrets);
  hurry();

  std::optional<Message> reply = co_await replying;
  if (!reply) {
    co_return error_reply(
        504, "no_answer",
        fmt::format("the replica did not answer in {} seconds; it may have acted all the same", patience.count()),
        parts_.secrets);
  }
  Reply relayed{reply->status, std::move(reply->body)};
  if (reply->is_lines) relayed.content_type = json_lines;
  co_return relayed;
}

}  // namespace penstock::server
