#include "proxy/console/proxy_link.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "policy/base/encoding.hpp"
#include "proxy/admin/client.hpp"

namespace penstock::console {
namespace {

constexpr std::chrono::seconds patience{10};

/// What is the same in every replica's copy of a rule.
using Meaning = std::array<std::string_view, 3>;

Meaning meaning_of(const boost::json::value& rule) {
  return {text_in(rule, "rule"), text_in(rule, "tool"), text_in(rule, "grant")};
}

/// Each replica numbers its own rules.
std::string id_of(const std::string& instance, const boost::json::value& rule) {
  return std::string(text_in(rule, "id")).append(instance.empty() ? "" : "@").append(instance);
}

}  // namespace

std::string_view text_in(const boost::json::value& object, std::string_view name) {
  return string_member(object.get_object(), name).value_or("");
}

net::Task<Result<std::string>> ProxyLink::call(std::string_view method, std::string path, std::string body) const {
  return server::ask_admin(api_, method, std::move(path), std::move(body), patience);
}

net::Task<Result<std::string>> ProxyLink::call(const Request& request) const {
  if (request.instance.empty()) return call(request.method, request.path, request.body);
  return call("POST", "/v1/replicas/" + percent_encode(request.instance),
              to_json({{"method", request.method}, {"path", request.path}, {"body", request.body}}));
}

net::Task<Result<boost::json::object>> ProxyLink::get(std::string path, std::string_view name,
                                                      std::string instance) const {
  net::Task<Result<std::string>> calling = call({"GET", std::move(path), "", std::move(instance)});
  const Result<std::string> reply = co_await calling;
  if (!reply) co_return reply.error();
  std::optional<boost::json::object> parsed = parse_json_object(*reply);
  const boost::json::array* items = parsed ? (*parsed)[name].if_array() : nullptr;
  if (items == nullptr || !std::ranges::all_of(*items, &boost::json::value::is_object)) {
    co_return Error{Reason::bad_request, "its reply is not that of penstock's admin API"};
  }
  co_return std::move(*parsed);
}

net::Task<Result<boost::json::array>> ProxyLink::list(std::string path, std::string_view name,
                                                      std::string instance) const {
  auto getting = get(std::move(path), name, std::move(instance));
  Result<boost::json::object> reply = co_await getting;
  if (!reply) co_return reply.error();
  co_return std::move((*reply)[name].get_array());
}

net::Task<> ProxyLink::refresh_inbox() {
  auto listing = list("/v1/approvals", "approvals");
  Result<boost::json::array> listed = co_await listing;
  error = listed ? "" : listed.error().message;
  waiting = listed ? std::move(*listed) : boost::json::array();
  if (!listed) co_return;
  has_answered_ = true;
  net::Task<> refreshing = refresh_rules_of("");
  co_await refreshing;
}

net::Task<> ProxyLink::refresh_rules_of(std::string instance) {
  auto listing = list("/v1/rules", "rules", instance);
  Result<boost::json::array> listed = co_await listing;
  if (listed) rules_[instance] = std::move(*listed);
}

net::Task<> ProxyLink::refresh_replicas() {
  auto getting = get("/v1/replicas", "replicas");
  Result<boost::json::object> reply = co_await getting;
  lacks_its_store = reply && reply->contains("partial");
  replicas = reply ? std::move((*reply)["replicas"].get_array()) : boost::json::array();
}

net::Task<> ProxyLink::refresh_rules_elsewhere() {
  std::list<net::Task<>> refreshing;
  for (const std::string& instance : others()) refreshing.push_back(refresh_rules_of(instance));
  for (net::Task<>& each : refreshing) co_await each;
  std::erase_if(rules_, [running = others()](const auto& entry) {
    return !entry.first.empty() && std::ranges::count(running, entry.first) == 0;
  });
}

std::vector<std::string> ProxyLink::others() const {
  std::vector<std::string> instances;
  for (const boost::json::value& replica : replicas) {
    if (!replica.get_object().contains("self")) instances.emplace_back(text_in(replica, "instance"));
  }
  return instances;
}

std::string ProxyLink::name_of(std::string_view instance) const {
  for (const boost::json::value& replica : replicas) {
    const bool is_it =
        instance.empty() ? replica.get_object().contains("self") : text_in(replica, "instance") == instance;
    if (is_it) return std::string(text_in(replica, "name"));
  }
  return std::string(instance);
}

boost::json::array ProxyLink::rules() const {
  boost::json::array distinct;
  std::set<Meaning> seen;
  for (const auto& [instance, added] : rules_) {
    for (const boost::json::value& rule : added) {
      if (seen.insert(meaning_of(rule)).second) distinct.emplace_back(rule).get_object()["id"] = id_of(instance, rule);
    }
  }
  return distinct;
}

std::vector<ProxyLink::Request> ProxyLink::removals_of(std::string_view id) const {
  const boost::json::array distinct = rules();
  const auto* const shown = std::ranges::find(distinct, id, [](const auto& rule) { return text_in(rule, "id"); });
  if (shown == distinct.end()) return {};
  std::vector<Request> removals;
  for (const auto& [instance, added] : rules_) {
    for (const boost::json::value& rule : added) {
      if (meaning_of(rule) != meaning_of(*shown)) continue;
      removals.push_back({"DELETE", "/v1/rules/" + percent_encode(text_in(rule, "id")), "", instance});
    }
  }
  return removals;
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
