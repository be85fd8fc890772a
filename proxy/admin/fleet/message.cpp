#include "proxy/admin/fleet/message.hpp"

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"

namespace penstock::server {

std::optional<Message> Message::parse(std::string_view text) {
  const std::optional<boost::json::object> head = parse_json_object(take_until(text, '\n'));
  if (!head) return std::nullopt;
  const auto member = [&](std::string_view name) { return std::string(string_member(*head, name).value_or("")); };
  const std::int64_t status = integer_member(*head, "status").value_or(0);
  if (status != 0 && (status < 200 || status > 599)) return std::nullopt;
  Message message{.number = integer_member(*head, "number").value_or(0),
                  .body = std::string(text),
                  .sender = member("sender"),
                  .method = member("method"),
                  .path = member("path"),
                  .origin = {member("replica"), member("user")},
                  .status = static_cast<int>(status),
                  .is_lines = head->contains("lines")};
  if (const auto uid = integer_member(*head, "uid")) message.uid = static_cast<std::uint32_t>(*uid);
  return message;
}

std::string Message::format() const {
  boost::json::object head{{"number", number}};
  if (is_reply()) {
    head["status"] = status;
    if (is_lines) head["lines"] = true;
  } else {
    head.insert(
        {{"sender", sender}, {"method", method}, {"path", path}, {"replica", origin.replica}, {"user", origin.user}});
    if (uid) head["uid"] = *uid;
  }
  return to_json(head) + '\n' + body;
}

}  // namespace penstock::server
