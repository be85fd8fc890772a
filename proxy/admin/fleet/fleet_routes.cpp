#include "proxy/admin/fleet/fleet_routes.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "proxy/admin/approval_routes.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::server {
namespace {

/// This process's items and the others', in the order of one member. Without the store, it says that some are missing.
Reply list_of(std::string_view name, boost::json::array items, const Result<redis::Answer>& others,
              std::string_view order) {
  if (others) {
    for (const std::string& text : *others) {
      if (std::optional<boost::json::object> item = parse_json_object(text)) items.emplace_back(std::move(*item));
    }
  }
  std::ranges::sort(items, {}, [&](const boost::json::value& item) { return string_member(item.get_object(), order); });
  boost::json::object list;
  list[name] = std::move(items);
  if (!others) list["partial"] = true;
  return json_reply(200, list);
}

net::Task<Reply> list_replicas(const Member& member) {
  Result<redis::Answer> others = redis::Answer();
  if (member.roster() != nullptr) others = co_await member.roster()->others();
  boost::json::array own;
  own.emplace_back(member.describe()).get_object()["self"] = true;
  co_return list_of("replicas", std::move(own), others, "name");
}

net::Task<Reply> list_waiting(const Member& member) {
  const Result<redis::Answer> others = co_await member.roster()->waiting_elsewhere();
  const Member::Parts& parts = member.parts();
  boost::json::array own;
  for (const approvals::RequestPtr& request : parts.queue.list()) {
    own.emplace_back(listed_json(parts.queue, *request, parts.replica));
  }
  co_return list_of("approvals", std::move(own), others, "created_at");
}

/// A request that waits nowhere is left to this process's own route to refuse.
net::Task<Reply> ask_holder(Member& member, std::string_view method, const Call& call) {
  std::string holder = member.instance();
  if (!member.parts().queue.find(call.id)) {
    const Result<std::string> found = co_await member.roster()->holder_of(call.id);
    if (!found) co_return error_reply(found.error(), member.parts().secrets);
    if (!found->empty()) holder = *found;
  }
  net::Task<Reply> relaying = member.relay(holder, std::string(method), fmt::format("/v1/approvals/{}", call.id), call);
  co_return co_await relaying;
}

net::Task<Reply> relay(Member& member, const Call& call) {
  const Result<Terms> terms =
      Terms::parse(call.body, {{"method"}, {"path"}, {"body"}}, R"({"method": "GET", "path": "/v1/rules"})");
  if (!terms) co_return error_reply(terms.error(), member.parts().secrets);
  const std::string body = terms->text("body");
  const Call inner{.body = body, .uid = call.uid};
  net::Task<Reply> relaying = member.relay(std::string(call.id), terms->text("method"), terms->text("path"), inner);
  co_return co_await relaying;
}

}  // namespace

void share_approvals(std::vector<Route>& routes, Member& member) {
  std::erase_if(routes, [](const Route& route) { return route.path.starts_with("/v1/approvals"); });
  routes.push_back({"GET", "/v1/approvals", {}, [&member](const Call& /*call*/) { return list_waiting(member); }});
  for (const std::string_view method : {"GET", "POST"}) {
    routes.push_back({method, "/v1/approvals/{id}", {}, [&member, method](const Call& call) {
                        return ask_holder(member, method, call);
                      }});
  }
}

std::vector<Route> replica_routes(Member& member) {
  return {{"GET", "/v1/replicas", {}, [&member](const Call& /*call*/) { return list_replicas(member); }},
          {"POST", "/v1/replicas/{id}", {}, [&member](const Call& call) { return relay(member, call); }}};
}

}  // namespace penstock::server
