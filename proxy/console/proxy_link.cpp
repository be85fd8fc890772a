#include "proxy/console/proxy_link.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "proxy/admin/client.hpp"

namespace penstock::console {
namespace {

constexpr std::chrono::seconds patience{10};

}  // namespace

net::Task<Result<std::string>> ProxyLink::call(std::string_view method, std::string path, std::string body) const {
  return server::ask_admin(api_, method, std::move(path), std::move(body), patience);
}

net::Task<Result<boost::json::array>> ProxyLink::list(std::string path, std::string_view name) const {
  net::Task<Result<std::string>> calling = call("GET", std::move(path));
  const Result<std::string> reply = co_await calling;
  if (!reply) co_return reply.error();
  std::optional<boost::json::object> parsed = parse_json_object(*reply);
  boost::json::array* items = parsed ? (*parsed)[name].if_array() : nullptr;
  if (items == nullptr || !std::ranges::all_of(*items, &boost::json::value::is_object)) {
    co_return Error{Reason::bad_request, "its reply is not that of penstock's admin API"};
  }
  co_return std::move(*items);
}

net::Task<> ProxyLink::refresh_inbox() {
  auto listing = list("/v1/approvals", "approvals");
  Result<boost::json::array> listed = co_await listing;
  error = listed ? "" : listed.error().message;
  waiting = listed ? std::move(*listed) : boost::json::array();
  if (!listed) co_return;
  has_answered_ = true;
  auto listing_rules = list("/v1/rules", "rules");
  listed = co_await listing_rules;
  if (listed) rules = std::move(*listed);
}

net::Task<> ProxyLink::refresh_sandboxes(std::vector<std::string> ids) {
  auto listing = list("/v1/grants", "grants");
  const Result<boost::json::array> listed = co_await listing;
  if (!listed) co_return;
  grants.emplace();
  for (const boost::json::value& grant : *listed) {
    grants->emplace(string_member(grant.get_object(), "id").value_or(""), grant.get_object());
  }
  std::map<std::string, boost::json::array> fresh;
  for (const std::string& id : ids) {
    auto listing_limits = list("/v1/limits/" + percent_encode(id), "limits");
    Result<boost::json::array> each = co_await listing_limits;
    if (each) fresh.emplace(id, std::move(*each));
  }
  limits = std::move(fresh);
}

}  // namespace penstock::console
