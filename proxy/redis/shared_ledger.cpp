#include "proxy/redis/shared_ledger.hpp"

#include <fmt/format.h>

#include "proxy/limits/window.hpp"
#include "proxy/redis/client.hpp"

namespace penstock::redis {
namespace {

// A field is the time at which a bucket starts; its value is "COUNT EXPIRY". Each key has five arguments.
// Returns "refused", the key's index and the wait; or "taken", then an amount and a bucket for each key.
constexpr std::string_view take_text = R"(
local draws, worst, longest = {}, 0, 0
for i, key in ipairs(KEYS) do
  local function argument(n) return tonumber(ARGV[5 * (i - 1) + n]) end
  local limit, span, width, least, most = argument(1), argument(2), argument(3), argument(4), argument(5)
  local draw = {start = whole(now - now % width), count = 0, expiry = now + span}
  local fields, buckets, room = redis.call('HGETALL', key), {}, limit
  for f = 1, #fields, 2 do
    local count, expiry = string.match(fields[f + 1], '(%d+) (%d+)')
    count, expiry = tonumber(count), tonumber(expiry)
    if expiry <= now then
      redis.call('HDEL', key, fields[f])
    else
      buckets[#buckets + 1] = {count = count, expiry = expiry}
      room = room - count
      draw.expiry = math.max(draw.expiry, expiry)
      if fields[f] == draw.start then draw.count = count end
    end
  end
  if room < least then
    local wait = span
    table.sort(buckets, function(a, b) return a.expiry < b.expiry end)
    for _, bucket in ipairs(buckets) do
      room = room + bucket.count
      if room >= least then wait = bucket.expiry - now break end
    end
    if wait > longest then worst, longest = i, wait end
  end
  draw.taken = math.min(most, room)
  draws[i] = draw
end
if worst > 0 then return {'refused', worst - 1, longest} end
local answer = {'taken'}
for i, draw in ipairs(draws) do
  if draw.taken > 0 then
    redis.call('HSET', KEYS[i], draw.start, whole(draw.count + draw.taken) .. ' ' .. whole(draw.expiry))
    redis.call('PEXPIREAT', KEYS[i], whole(draw.expiry / 1000 + 1))
  end
  answer[2 * i], answer[2 * i + 1] = draw.taken, draw.start
end
return answer
)";

constexpr std::string_view used_text = R"(
local used = 0
for _, bucket in ipairs(redis.call('HVALS', KEYS[1])) do
  local count, expiry = string.match(bucket, '(%d+) (%d+)')
  if tonumber(expiry) > now then used = used + count end
end
return {whole(used)}
)";

constexpr std::string_view give_back_text = R"(
local bucket = redis.call('HGET', KEYS[1], ARGV[1])
if not bucket then return {} end
local count, expiry = string.match(bucket, '(%d+) (%d+)')
count = count - ARGV[2]
if count > 0 then
  redis.call('HSET', KEYS[1], ARGV[1], whole(count) .. ' ' .. expiry)
else
  redis.call('HDEL', KEYS[1], ARGV[1])
end
return {}
)";

std::string key_of(const policy::Limit& limit, const limits::Client& client) {
  std::string key = fmt::format("{}count:{}", key_prefix, limit.key);
  if (limit.per == policy::Limit::Per::tool) return key;
  if (const auto* address = std::get_if<IpAddress>(&client)) return fmt::format("{} {}", key, address->to_string());
  return fmt::format("{} {:016x}", key, std::get<std::uint64_t>(client));
}

void add_draw(Call& call, const limits::Draw& draw, const limits::Client& client) {
  constexpr std::uint64_t resolution = limits::Window::resolution;
  const policy::Limit& limit = *draw.limit;
  const auto span = static_cast<std::uint64_t>((limit.period + draw.life()) / std::chrono::microseconds(1));
  const std::uint64_t width = limit.count <= resolution ? 1 : span / resolution;
  call.keys.push_back(key_of(limit, client));
  for (const std::uint64_t number : {limit.count, span, width, draw.least, draw.most}) {
    call.arguments.push_back(std::to_string(number));
  }
}

const Script& take_script() {
  static const Script script(take_text);
  return script;
}

bool was_taken(const Answer& answer, std::size_t draws) {
  return answer.size() == 1 + 2 * draws && answer[0] == "taken";
}

}  // namespace

net::Task<Status> SharedLedger::take(std::vector<limits::Draw*> draws, const limits::Client& client) {
  Call call{&take_script()};
  for (const limits::Draw* draw : draws) add_draw(call, *draw, client);
  Client::Receiver undo = [this, keys = call.keys](const Result<Answer>& answer) {
    if (!answer || !was_taken(*answer, keys.size())) return;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      give_back(keys[i], number_at(*answer, 2 * i + 2), number_at(*answer, 2 * i + 1));
    }
  };
  const Result<Answer> answer = co_await client_.ask(std::move(call), std::move(undo));
  if (!answer) co_return answer.error();
  if (!was_taken(*answer, draws.size())) {
    const std::uint64_t index = number_at(*answer, 1);
    if (answer->empty() || answer->front() != "refused" || index >= draws.size()) co_return unavailable();
    co_return draws[index]->refusal(limits::Obstacle::Kind::used_up, std::chrono::microseconds(number_at(*answer, 2)));
  }
  for (std::size_t i = 0; i < draws.size(); ++i) {
    draws[i]->taken = number_at(*answer, 2 * i + 1);
    draws[i]->receipt = static_cast<std::int64_t>(number_at(*answer, 2 * i + 2));
    if (draws[i]->taken < std::min(draws[i]->least, draws[i]->most)) co_return unavailable();
  }
  co_return Status();
}

net::Task<Result<std::uint64_t>> SharedLedger::used(const policy::Limit& limit, const limits::Client& client) {
  static const Script script(used_text);
  Call call{&script, {key_of(limit, client)}};
  const Result<Answer> answer = co_await client_.ask(std::move(call));
  if (!answer) co_return answer.error();
  co_return number_at(*answer, 0);
}

void SharedLedger::charge(const limits::Draw& draw, const limits::Client& client, std::uint64_t amount) {
  constexpr std::uint64_t no_limit = std::uint64_t{1} << 53U;
  Call call{&take_script()};
  add_draw(call, {draw.limit, draw.of_rule, amount, amount}, client);
  call.arguments.front() = std::to_string(no_limit);
  client_.send(std::move(call));
}

void SharedLedger::give_back(const limits::Draw& draw, const limits::Client& client, std::uint64_t amount) {
  give_back(key_of(*draw.limit, client), static_cast<std::uint64_t>(draw.receipt), amount);
}

void SharedLedger::give_back(std::string key, std::uint64_t bucket, std::uint64_t amount) {
  static const Script script(give_back_text);
  if (amount > 0) client_.send({&script, {std::move(key)}, {std::to_string(bucket), std::to_string(amount)}});
}

}  // namespace penstock::redis
