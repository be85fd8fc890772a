#include "proxy/redis/roster.hpp"

#include <algorithm>
#include <iterator>

namespace penstock::redis {
namespace {

// Each key lasts a lease from its last use. HDEL and LTRIM stand in for DEL, which the store's user need not have.
constexpr std::string_view common_text = R"(
local replicas, prefix, me, lease = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local function keep(key) redis.call('PEXPIREAT', key, whole(math.floor((now + lease) / 1000))) end
local function stamped(life, text) return whole(now + life) .. ' ' .. text end
local function if_fresh(entry)
  local space = entry and string.find(entry, ' ', 1, true)
  return space and (tonumber(string.sub(entry, 1, space - 1)) or 0) > now and string.sub(entry, space + 1)
end
local function others()
  local found, all = {}, redis.call('HGETALL', replicas)
  for i = 1, #all, 2 do
    local description = if_fresh(all[i + 1])
    if not description then redis.call('HDEL', replicas, all[i])
    elseif all[i] ~= me then found[all[i]] = description end
  end
  return found
end
local function forget_waiting()
  local all = redis.call('HGETALL', prefix .. 'waiting:' .. me)
  for i = 1, #all, 2 do redis.call('HDEL', prefix .. 'waiting:' .. me, all[i]) end
end
local answer = {}
)";

constexpr std::string_view beat_text = R"(
local waiting, inbox = prefix .. 'waiting:' .. me, prefix .. 'inbox:' .. me
-- A newcomer clears away those that crashed.
if redis.call('HSET', replicas, me, stamped(lease, ARGV[4])) == 1 then others() end
keep(replicas)
if ARGV[5] == 'afresh' then forget_waiting() end
for i = 6, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', waiting, ARGV[i])
  else redis.call('HSET', waiting, ARGV[i], ARGV[i + 1]) end
end
keep(waiting)
answer[1] = redis.call('HLEN', waiting)
local entries = redis.call('LRANGE', inbox, 0, -1)
for i = #entries, 1, -1 do answer[#answer + 1] = if_fresh(entries[i]) or nil end
if #entries > 0 then redis.call('LTRIM', inbox, 1, 0) end
return answer
)";

constexpr std::string_view leave_text = R"(
redis.call('HDEL', replicas, me)
forget_waiting()
return answer
)";

constexpr std::string_view others_text = R"(
for _, description in pairs(others()) do answer[#answer + 1] = description end
return answer
)";

constexpr std::string_view waiting_text = R"(
for instance in pairs(others()) do
  local all = redis.call('HGETALL', prefix .. 'waiting:' .. instance)
  for i = 2, #all, 2 do answer[#answer + 1] = all[i] end
end
return answer
)";

constexpr std::string_view holder_text = R"(
for instance in pairs(others()) do
  if redis.call('HEXISTS', prefix .. 'waiting:' .. instance, ARGV[4]) == 1 then return {instance} end
end
return answer
)";

constexpr std::string_view post_text = R"(
local inbox = prefix .. 'inbox:' .. ARGV[4]
if not if_fresh(redis.call('HGET', replicas, ARGV[4])) then return {'gone'} end
if redis.call('LINDEX', inbox, tonumber(ARGV[5]) - 1) then return {'full'} end
redis.call('LPUSH', inbox, stamped(tonumber(ARGV[6]), ARGV[7]))
keep(inbox)
return {'posted'}
)";

Script script_of(std::string_view text) { return Script(std::string(common_text).append(text)); }

std::string in_microseconds(Duration duration) { return std::to_string(duration / std::chrono::microseconds(1)); }

}  // namespace

Status Roster::start(std::string instance, const Clock& clock, const Client::Connect& connect) {
  Status started = client_.start(clock, connect);
  if (started) instance_ = std::move(instance);
  return started;
}

Roster::~Roster() {
  if (instance_.empty()) return;
  static const Script script = script_of(leave_text);
  client_.send(call_of(script));
  client_.stop();
}

Call Roster::call_of(const Script& script, std::vector<std::string> arguments) const {
  Call call{
      &script, {std::string(key_prefix) + "replicas"}, {std::string(key_prefix), instance_, in_microseconds(lease)}};
  std::ranges::move(arguments, std::back_inserter(call.arguments));
  return call;
}

net::Task<Result<Roster::News>> Roster::beat(Beat beat) {
  static const Script script = script_of(beat_text);
  Call call = call_of(script, {std::move(beat.description), beat.starts_afresh ? "afresh" : "changes"});
  for (auto& [id, text] : beat.changes) {
    call.arguments.push_back(std::move(id));
    call.arguments.push_back(std::move(text));
  }
  Result<Answer> answer = co_await client_.ask(std::move(call));
  if (!answer || answer->empty()) co_return unavailable();
  News news{.waiting = number_at(*answer, 0)};
  std::move(answer->begin() + 1, answer->end(), std::back_inserter(news.messages));
  co_return news;
}

net::Task<Result<Answer>> Roster::others() {
  static const Script script = script_of(others_text);
  return client_.ask(call_of(script));
}

net::Task<Result<Answer>> Roster::waiting_elsewhere() {
  static const Script script = script_of(waiting_text);
  return client_.ask(call_of(script));
}

net::Task<Result<std::string>> Roster::holder_of(std::string_view id) {
  static const Script script = script_of(holder_text);
  Call call = call_of(script, {std::string(id)});
  const Result<Answer> answer = co_await client_.ask(std::move(call));
  if (!answer) co_return answer.error();
  co_return answer->empty() ? std::string() : answer->front();
}

net::Task<Result<bool>> Roster::post(std::string_view instance, std::string message) {
  static const Script script = script_of(post_text);
  Call call =
      call_of(script, {std::string(instance), std::to_string(inbox_capacity), in_microseconds(life_of_a_message)});
  call.arguments.push_back(std::move(message));
  const Result<Answer> answer = co_await client_.ask(std::move(call));
  if (!answer || answer->empty()) co_return unavailable();
  if (answer->front() == "full") co_return Error{Reason::overloaded, "too many calls wait for that replica"};
  co_return answer->front() == "posted";
}

}  // namespace penstock::redis
