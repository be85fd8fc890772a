#include "proxy/admin/service/terms.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proxy/admin/repeated_keys.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {
namespace {

constexpr std::size_t max_passwd_size = std::size_t{4} << 20U;

std::string_view name_of(boost::json::kind kind) {
  return kind == boost::json::kind::string  ? "a string"
         : kind == boost::json::kind::bool_ ? "true or false"
                                            : "a whole number";
}

}  // namespace

Result<Terms> Terms::parse(std::string_view body, std::initializer_list<Key> keys, std::string_view example) {
  std::optional<boost::json::object> members = parse_json_object(body);
  if (!members) return bad_terms(fmt::format("the body must be one JSON object, as in {}", example));
  for (const auto& member : *members) {
    const std::string_view name = member.key();
    const Key* key = std::ranges::find(keys, name, &Key::name);
    if (key == keys.end()) {
      std::vector<std::string_view> names(keys.size());
      std::ranges::transform(keys, names.begin(), &Key::name);
      return bad_terms(fmt::format("unknown key '{}'; this takes {}", name, fmt::join(names, ", ")));
    }
    if (member.value().kind() != key->kind) return bad_terms(fmt::format("`{}` must be {}", name, name_of(key->kind)));
  }
  if (members_written(body) != members->size()) return bad_terms("a key is repeated; give each once");
  return Terms(std::move(*members));
}

std::optional<std::uint64_t> Terms::count(std::string_view key) const {
  const std::int64_t number = integer_member(members_, key).value_or(-1);
  return number < 0 ? std::nullopt : std::optional<std::uint64_t>(number);
}

std::string user_name_of(std::uint32_t uid) {
  const Result<std::string> users = read_file("/etc/passwd", max_passwd_size);
  for (std::string_view rest = users ? std::string_view(*users) : ""; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const std::string_view name = take_until(line, ':');
    take_until(line, ':');
    if (parse_unsigned(take_until(line, ':')) == uid) return std::string(name);
  }
  return {};
}

std::string decider_json(const Call& call, std::string_view claimed_name) {
  boost::json::object decider{{"via", call.uid ? "socket" : "token"}};
  if (call.uid) decider["uid"] = *call.uid;
  const std::string user = call.origin ? call.origin->user : call.uid ? user_name_of(*call.uid) : "";
  if (!user.empty()) decider["user"] = user;
  if (call.origin) decider["replica"] = call.origin->replica;
  if (!claimed_name.empty()) decider["name"] = claimed_name;
  return to_json(decider);
}

}  // namespace penstock::server
