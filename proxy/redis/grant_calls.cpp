#include "proxy/redis/grant_calls.hpp"

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "proxy/grants/table.hpp"

namespace penstock::redis {
namespace {

constexpr std::string_view no_source = "-";
constexpr std::uint64_t latest_time = std::uint64_t{1} << 53U;  // In microseconds; what Lua can hold.

// The keys outlive their last grant by a minute, so that its expiry is not taken for a revocation.
constexpr std::string_view changing_text = R"(
local grants, expiries, sources, changes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local function remove(id)
  local record = redis.call('HGET', grants, id)
  if record then redis.call('HDEL', sources, string.match(record, '^%S+ %S+ %S+ (%S+)') or '-') end
  redis.call('ZREM', expiries, id)
  return redis.call('HDEL', grants, id)
end
local function note_change(id)
  redis.call('LPUSH', changes, whole(now) .. ' ' .. id)
  redis.call('LTRIM', changes, 0, 1023)
  local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2] or now
  for _, key in ipairs(KEYS) do
    if last == 'inf' then redis.call('PERSIST', key) else redis.call('PEXPIREAT', key, whole(last / 1000 + 60000)) end
  end
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiries, '-inf', whole(now))) do remove(id) end
)";

constexpr std::string_view create_text = R"(
local id, ttl, source, rest, most = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5])
if redis.call('HLEN', grants) >= most or redis.call('HEXISTS', grants, id) == 1 then return {'full'} end
if source ~= '-' and redis.call('HSETNX', sources, source, id) == 0 then
  return {'taken', redis.call('HGET', sources, source)}
end
local expiry = ttl > 0 and whole(now + ttl) or '0'
redis.call('HSET', grants, id, whole(now) .. ' ' .. expiry .. ' ' .. rest)
redis.call('ZADD', expiries, ttl > 0 and expiry or 'inf', id)
note_change(id)
return {'created'}
)";

constexpr std::string_view revoke_text = R"(
local removed = remove(ARGV[1])
if removed == 1 then note_change(ARGV[1]) end
return {removed}
)";

constexpr std::string_view amend_text = R"(
local id, ttl, frozen = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local record = redis.call('HGET', grants, id)
if not record then return {0} end
local created, expiry, fixed, rest = string.match(record, '^(%S+) (%S+) (%S+ %S+ %S+) (.*)$')
if ttl > 0 then
  expiry = whole(now + ttl)
  redis.call('ZADD', expiries, expiry, id)
end
local state, scope, labels = string.match(rest, '^%+(%d)(%S*) (.*)$')
if frozen == '1' or (frozen == '2' and state == '1') then
  rest = '+' .. frozen .. (scope or '') .. ' ' .. (labels or rest)
end
redis.call('HSET', grants, id, created .. ' ' .. expiry .. ' ' .. fixed .. ' ' .. rest)
note_change(id)
return {1}
)";

constexpr std::string_view changes_text = R"(
local grants, changes = KEYS[1], KEYS[4]
local behind = redis.call('LPOS', changes, ARGV[1])
local answer = {now, redis.call('LINDEX', changes, 0) or '', behind and 'changes' or 'all'}
if not behind then
  for _, word in ipairs(redis.call('HGETALL', grants)) do answer[#answer + 1] = word end
elseif behind > 0 then
  for _, change in ipairs(redis.call('LRANGE', changes, 0, behind - 1)) do
    local id = string.match(change, '%S+$')
    answer[#answer + 1] = id
    answer[#answer + 1] = redis.call('HGET', grants, id) or ''
  end
end
return answer
)";

Call call_of(const Script& script, std::vector<std::string> arguments) {
  Call call{&script, {}, std::move(arguments)};
  for (const std::string_view name : {"grants", "grant-expiries", "grant-sources", "grant-changes"}) {
    call.keys.push_back(std::string(key_prefix).append(name));
  }
  return call;
}

std::optional<WallTime> parse_time(std::string_view text) {
  const std::optional<std::uint64_t> microseconds = parse_unsigned(text);
  if (!microseconds || *microseconds > latest_time) return std::nullopt;
  return WallTime(std::chrono::microseconds(*microseconds));
}

/// Labels go into audit records as they are, so they must not be able to start a line.
bool may_be_labels(std::string_view json) {
  return json.empty() || (json.starts_with('{') && json.ends_with('}') &&
                          std::ranges::all_of(json, [](char c) { return c >= ' ' && c <= '~'; }));
}

std::string source_of(const grants::Grant& grant) {
  return grant.source ? grant.source->to_string() : std::string(no_source);
}

/// All but the times. The word for a scope or a freeze stands where a replica that knows of neither expects labels, so
/// that it refuses the grant and does not honour too much.
std::string format_terms(const grants::Grant& grant) {
  const int state = grant.is_frozen ? 1 : grant.was_frozen ? 2 : 0;
  const bool is_plain = state == 0 && grant.scope_text.empty();
  return fmt::format("{} {} {} {}{}", base64_encode(grant.digest.text()), source_of(grant), percent_encode(grant.tool),
                     is_plain ? "" : fmt::format("+{}{} ", state, base64_encode(grant.scope_text)), grant.labels);
}

bool parse_state_and_scope(std::string_view word, grants::Grant& grant) {
  if (word.size() < 2 || word[1] < '0' || word[1] > '2') return false;
  grant.is_frozen = word[1] == '1';
  grant.was_frozen = word[1] != '0';
  const std::optional<std::string> scope = word.size() == 2 ? "" : base64_decode(word.substr(2));
  grant.scope_text = scope.value_or("");
  return scope.has_value();
}

std::string microseconds_in(std::optional<Duration> time) {
  return std::to_string(time.value_or(Duration::zero()) / std::chrono::microseconds(1));
}

}  // namespace

Call call_to_create(const grants::Grant& grant, std::optional<Duration> ttl) {
  static const Script script(std::string(changing_text).append(create_text));
  return call_of(script, {grant.id, microseconds_in(ttl), source_of(grant), format_terms(grant),
                          std::to_string(grants::Table::max_grants)});
}

Call call_to_amend(const std::string& id, const grants::Amendment& amendment) {
  static const Script script(std::string(changing_text).append(amend_text));
  return call_of(script, {id, microseconds_in(amendment.ttl), !amendment.frozen ? "" : *amendment.frozen ? "1" : "2"});
}

Call call_to_revoke(const std::string& id) {
  static const Script script(std::string(changing_text).append(revoke_text));
  return call_of(script, {id});
}

Call call_for_changes(const std::string& cursor) {
  static const Script script(changes_text);
  return call_of(script, {cursor});
}

std::string format_grant(const grants::Grant& grant) {
  return fmt::format("{} {} {}", microseconds_in(grant.created_at.time_since_epoch()),
                     microseconds_in(grant.expiry.load().time_since_epoch()), format_terms(grant));
}

std::shared_ptr<grants::Grant> parse_grant(const std::string& id, std::string_view record, WallTime stored_now,
                                           Instant now) {
  const std::optional<std::uint64_t> number = parse_unsigned(id, 16);
  const std::optional<WallTime> created = parse_time(take_until(record, ' '));
  const std::optional<WallTime> expiry = parse_time(take_until(record, ' '));
  const std::optional<std::string> digest = base64_decode(take_until(record, ' '));
  const std::string_view source = take_until(record, ' ');
  auto stored = std::make_shared<grants::Grant>();
  grants::Grant& grant = *stored;
  grant.source = IpAddress::parse(source);
  grant.tool = percent_decode(take_until(record, ' '));
  if (record.starts_with('+') && !parse_state_and_scope(take_until(record, ' '), grant)) return nullptr;
  if (!number || !created || !expiry || !digest || digest->size() != grant.digest.bytes.size() ||
      (!grant.source && source != no_source) || grant.tool.empty() || !may_be_labels(record)) {
    return nullptr;
  }
  grant.number = *number;
  grant.id = id;
  grant.labels = record;
  grant.created_at = *created;
  if (*expiry != WallTime()) {
    grant.expiry = *expiry;
    grant.deadline = now + (*expiry - stored_now);
  }
  std::ranges::copy(*digest, grant.digest.bytes.begin());
  return stored;
}

}  // namespace penstock::redis
