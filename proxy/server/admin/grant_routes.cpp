#include "proxy/server/admin/grant_routes.hpp"

#include <fmt/core.h>

#include "policy/types/encoding.hpp"
#include "proxy/audit/record.hpp"
#include "proxy/grants/registry.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/admin/grant_terms.hpp"

namespace penstock::server {
namespace {

using policy::Listener;

/// Where a grant's holder could connect. A proxy listener is best, and then one that is the tool's own.
const Listening* choose_listener(const policy::Policy& policy, const std::vector<Listening>& listening,
                                 const grants::Terms& terms) {
  const auto rank = [](const Listener& each) {
    return std::pair(each.mode == Listener::Mode::proxy, each.tool.has_value());
  };
  const Listening* best = nullptr;
  for (const Listening& each : listening) {
    const bool usable =
        terms.source ? each.in(policy).serves(*terms.source) : each.in(policy).mode == Listener::Mode::proxy;
    if (!usable || !each.in(policy).honours_grant(terms.tool)) continue;
    if (best == nullptr || rank(each.in(policy)) > rank(best->in(policy))) best = &each;
  }
  return best;
}

/// For a listener that has every address: the one that faces its clients.
Endpoint address_to_dial(const Listening& listening, const Listener& listener, const std::optional<IpAddress>& source) {
  const auto& [bound, port] = listening.endpoint;
  if (!bound.is_unspecified()) return listening.endpoint;
  const IpAddress loopback = *IpAddress::parse(bound.is_v4() ? "127.0.0.1" : "::1");
  if (!source && listener.serves(loopback)) return {loopback, port};

  // Connecting a datagram socket sends nothing. It only asks for the route.
  net::SocketAddress client({source ? *source : listener.from.front().network(), port});
  const Descriptor probe(::socket(client.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(probe.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on);
  return {::connect(probe.get(), client.get(), client.size) == 0 ? net::local_endpoint(probe.get()).address : loopback,
          port};
}

/// All of the object but its closing brace.
void append_grant(std::string& out, const grants::Grant& grant) {
  append_json_string(out.append(R"({"id":)"), grant.id);
  append_json_string(out.append(R"(,"tool":)"), grant.tool);
  if (grant.source) append_json_string(out.append(R"(,"source":)"), grant.source->to_string());
  out.append(R"(,"labels":)").append(grant.labels.empty() ? "{}" : grant.labels);
  audit::append_time(out.append(R"(,"created_at":)"), grant.created_at);
  if (grant.expires_at) audit::append_time(out.append(R"(,"expires_at":)"), *grant.expires_at);
}

net::Task<Result<std::string>> issue(const GrantOffice& office, std::string_view body) {
  const Result<grants::Terms> terms = parse_grant_terms(body);
  if (!terms) co_return terms.error();
  const pipeline::SnapshotPtr snapshot = office.generations.snapshot();
  const policy::Policy& policy = snapshot->policy;
  if (const auto tool = policy.choose_tool(terms->tool); !tool) {
    co_return Error{Reason::unknown_tool, tool.error().message, 400};
  }
  const Listening* listening = choose_listener(policy, office.listening, *terms);
  if (listening == nullptr) {
    co_return Error{
        Reason::bad_request,
        terms->source ? fmt::format("no listener serves tool '{}' at {}; see the listeners' `from` and `tool`",
                                    terms->tool, terms->source->to_string())
                      : fmt::format("no proxy listener serves tool '{}', so its grants need a `source`", terms->tool)};
  }
  grants::Registry* registry = office.table.registry();
  Result<grants::Issued> issued = Error{};
  if (registry != nullptr) {
    issued = co_await registry->create(*terms);
  } else {
    issued = office.table.create(*terms);
  }
  if (!issued) co_return issued.error();

  std::string json;
  append_grant(json, *issued->grant);
  append_json_string(json.append(R"(,"token":)"), issued->token.reveal());
  if (listening->in(policy).mode == Listener::Mode::proxy) {
    append_json_string(json.append(R"(,"proxy_url":)"),
                       fmt::format("http://{}:{}@{}", percent_encode(terms->tool), issued->token.reveal(),
                                   address_to_dial(*listening, listening->in(policy), terms->source).to_string()));
  }
  co_return json + "}\n";
}

net::Task<Reply> create(const GrantOffice& office, std::string_view body) {
  Result<std::string> issued = co_await issue(office, body);
  if (!issued) co_return error_reply(issued.error(), office.secrets);
  co_return Reply{201, std::move(*issued)};
}

net::Task<Reply> revoke(const GrantOffice& office, std::string_view id) {
  Result<bool> revoked = false;
  if (grants::Registry* registry = office.table.registry()) {
    revoked = co_await registry->revoke(std::string(id));
  } else {
    revoked = office.table.revoke(id);
  }
  if (!revoked) co_return error_reply(revoked.error(), office.secrets);
  if (!*revoked) co_return error_reply(404, "not_found", "no live grant has this id", office.secrets);
  co_return Reply{204};
}

net::Task<Reply> list(const GrantOffice& office) {
  if (grants::Registry* registry = office.table.registry()) {
    const Status current = co_await registry->catch_up();
    if (!current) co_return error_reply(current.error(), office.secrets);
  }
  std::string json = R"({"grants":[)";
  for (const grants::GrantPtr& grant : office.table.list()) {
    if (json.back() != '[') json += ',';
    append_grant(json, *grant);
    json += '}';
  }
  co_return Reply{200, json + "]}\n"};
}

}  // namespace

std::vector<Route> grant_routes(const GrantOffice& office) {
  return {
      {"POST", "/v1/grants", {}, [office](const Call& call) { return create(office, call.body); }},
      {"GET", "/v1/grants", {}, [office](const Call& /*call*/) { return list(office); }},
      {"DELETE", "/v1/grants/{id}", {}, [office](const Call& call) { return revoke(office, call.id); }},
  };
}

}  // namespace penstock::server
