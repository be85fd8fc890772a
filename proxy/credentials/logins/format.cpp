#include "proxy/credentials/logins/format.hpp"

#include <algorithm>

namespace penstock::credentials {

Secret secret_member(const boost::json::object& object, std::string_view name) {
  return Secret(string_member(object, name).value_or(""));
}

void set_secret(boost::json::object& object, std::string_view name, const Secret& secret) {
  if (secret.size() != 0) object[name] = secret.reveal();
}

const boost::json::object& section(const boost::json::object& object, std::string_view name) {
  static const boost::json::object empty;
  const boost::json::object* found = object_member(object, name);
  return found != nullptr ? *found : empty;
}

boost::json::object only(const boost::json::object& object, std::initializer_list<std::string_view> names) {
  boost::json::object kept;
  for (const std::string_view name : names) {
    if (const boost::json::value* value = object.if_contains(name)) kept[name] = *value;
  }
  return kept;
}

std::optional<WallTime> time_member(const boost::json::object& object, std::string_view name,
                                    std::chrono::milliseconds unit) {
  const std::optional<std::int64_t> count = integer_member(object, name);
  if (!count) return std::nullopt;
  return WallTime(unit * std::clamp<std::int64_t>(*count, 0, std::chrono::seconds(far_future) / unit));
}

std::int64_t milliseconds_of(WallTime time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

upstream::HttpRequest json_refresh_request(std::string url, std::string_view client_id, const Secret& token) {
  upstream::HttpRequest request{.method = "POST", .url = std::move(url)};
  request.fields.add("Content-Type", "application/json");
  request.body =
      to_json({{"grant_type", "refresh_token"}, {"refresh_token", token.reveal()}, {"client_id", client_id}});
  return request;
}

}  // namespace penstock::credentials
