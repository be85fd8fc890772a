#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "policy/base/address_class.hpp"
#include "policy/base/text.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/rules/networks.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::uint64_t least_memory = std::uint64_t{64} << 20U;
constexpr std::uint64_t most_workers = 1024;
constexpr std::uint64_t most_connections = 100'000'000;

Endpoint read_listen_address(const Node& node) {
  constexpr std::string_view localhost = "localhost:";
  std::string text(read_text(node, "an address and a port"));
  if (text.starts_with(localhost)) text.replace(0, localhost.size(), "127.0.0.1:");
  return parsed(node, Endpoint::parse(text), "this is not an IP address and a port", "write it as \"127.0.0.1:3128\"");
}

Listener read_listener(const Node& node, const Context& context) {
  Listener listener{.location = context.locate(node)};
  if (node.is_scalar()) {
    listener.address = read_listen_address(node);
  } else {
    const Fields fields(node, "listener", {"address", "mode", "tool", "from"});
    listener.address = read_listen_address(fields.need("address", "\"127.0.0.1:3128\""));
    if (const Node* mode = fields.find("mode")) {
      listener.mode = static_cast<Listener::Mode>(read_choice(*mode, "listener mode", {"proxy", "transparent", "dns"}));
    }
    if (const Node* tool = fields.find("tool")) {
      if (listener.mode == Listener::Mode::dns) {
        fail(tool->position, "a dns listener answers every tool alike", "put 'tool' on the transparent listener");
      }
      listener.tool = read_tool_name(*tool, context);
    }
    if (const Node* from = fields.find("from")) listener.from = read_networks(*from, "from");
  }
  if (listener.from.empty() && !listener.address.address.is_loopback()) {
    fail(node.position, "a listener outside loopback would serve anyone who can reach it",
         "add 'from' with the clients' addresses, as in from: [172.18.0.0/24]");
  }
  return listener;
}

std::vector<Listener> read_listeners(const Node& node, const Context& context) {
  std::vector<Listener> listeners;
  std::map<Endpoint, int> lines;
  for (const Node* item : read_filled_list(node, "listen")) {
    const Endpoint& address = listeners.emplace_back(read_listener(*item, context)).address;
    if (const auto [first, is_new] = lines.emplace(address, item->position.line); !is_new && address.port != 0) {
      fail(item->position, fmt::format("the listener on line {} has this address too", first->second),
           "give each its own port");
    }
  }
  return listeners;
}

Cidr read_dns_range(const Node& node) {
  constexpr std::string_view fix =
      "use a private IPv4 range from /8 to /24 that the network does not, as in 198.18.0.0/15";
  const std::vector<Cidr> ranges = read_networks(node, "dns_range");
  const Cidr& range = ranges.front();
  if (ranges.size() != 1 || !range.network().is_v4() || range.prefix_length() < 8 || range.prefix_length() > 24) {
    fail(node.position, "this is not one IPv4 range of a usable size", fix);
  }
  if (classify(range.network()) != AddressClass::non_public || classify(last_address(range)) == AddressClass::global) {
    fail(node.position, "this range has public or special addresses", fix);
  }
  return range;
}

void read_ca(const Node& node, const Context& context, Server& server) {
  const Fields fields(node, "ca", {"cert", "key", "also_trust"});
  if (const Node* others = fields.find("also_trust")) {
    for (const Node* item : read_list(*others)) server.also_trusted.push_back(read_file_path(*item, context));
    if (node.entries.size() == 1) return;
  }
  server.ca = {read_file_path(fields.need("cert", "ca.pem"), context),
               read_file_path(fields.need("key", "ca.key"), context)};
}

Admin read_admin(const Node& node, const Context& context) {
  const Fields fields(node, "admin", {"socket", "address", "token"});
  Admin admin;
  if (const Node* address = fields.find("address")) {
    fields.forbid({"socket"}, "does not go with 'address'", "keep one of them");
    admin.address = read_listen_address(*address);
    fields.need("token", "{file: admin.token}");
  } else {
    admin.socket = read_file_path(fields.need("socket", "admin.sock"), context);
  }
  if (const Node* token = fields.find("token")) admin.token = read_secret_ref(*token, "token", context);
  return admin;
}

Webhook read_webhook(const Node& node, const Context& context) {
  const Fields fields(node, "webhook", {"url", "events"});
  Webhook webhook;
  if (const Node& url = fields.need("url", "{env: WEBHOOK_URL}"); url.is_scalar()) {
    webhook.url = read_text(url, "a URL");
    if (!Webhook::is_usable(webhook.url)) {
      fail(url.position, "this is not a webhook's URL", "write it as https://HOST/PATH, or as {env: WEBHOOK_URL}");
    }
  } else {
    webhook.secret_url = read_secret_ref(url, "url", context);
  }
  if (const Node* events = fields.find("events")) {
    webhook.on_approval = webhook.on_deny = webhook.on_secret = webhook.on_freeze = false;
    bool* const wanted[] = {&webhook.on_approval, &webhook.on_deny, &webhook.on_secret, &webhook.on_freeze};
    for (const Node* event : read_filled_list(*events, "events")) {
      *wanted[read_choice(*event, "webhook event", {"approval", "deny", "secret", "freeze"})] = true;
    }
  }
  return webhook;
}

Replica read_replica(const Node& name, const Node& node, const Context& context) {
  const Fields fields(node, "replica", {"listen", "admin", "metrics", "audit"});
  Replica replica{.name = std::string(read_name(name))};
  if (const Node* listen = fields.find("listen")) replica.listen = read_listeners(*listen, context);
  if (const Node* admin = fields.find("admin")) replica.admin = read_admin(*admin, context);
  if (const Node* metrics = fields.find("metrics")) replica.metrics = read_listen_address(*metrics);
  if (const Node* audit = fields.find("audit")) {
    replica.audit_path = read_file_path(
        audit->is_map() ? Fields(*audit, "replica's audit", {"path"}).need("path", "a.jsonl") : *audit, context);
  }
  return replica;
}

void check_replica_is_listed(const Node& replicas, const Server& server) {
  std::vector<std::string_view> names;
  names.reserve(server.replicas.size());
  for (const Replica& each : server.replicas) names.push_back(each.name);
  if (server.replica.empty() || names.empty() || std::ranges::count(names, server.replica) != 0) return;
  fail(replicas.position, fmt::format("there is no replica {}", mention(server.replica)),
       suggest(server.replica, names));
}

}  // namespace

Server read_server(const Node& node, const Context& context) {
  const Fields fields(node, "server",
                      {"listen", "dns_range", "workers", "ca", "max_connections", "max_connections_per_client", "admin",
                       "metrics", "webhook", "store", "approval_timeout", "max_memory", "drain_timeout", "replicas"});
  Server server;
  if (const Node* listen = fields.find("listen")) {
    server.listen = read_listeners(*listen, context);
  } else {
    server.listen.push_back({.location = context.locate(node), .address = *Endpoint::parse("127.0.0.1:3128")});
  }
  if (const Node* range = fields.find("dns_range")) server.dns_range = read_dns_range(*range);
  if (const Node* workers = fields.find("workers")) {
    server.workers = read_count(*workers, "a number of workers", most_workers);
  }
  if (const Node* ca = fields.find("ca")) read_ca(*ca, context, server);
  if (const Node* most = fields.find("max_connections")) {
    server.max_connections = read_count(*most, "a number of connections", most_connections);
  }
  if (const Node* most = fields.find("max_connections_per_client")) {
    server.max_connections_per_client = read_count(*most, "a number of connections", most_connections);
  }
  if (const Node* most = fields.find("max_memory")) {
    server.max_memory = read_size(*most);
    if (*server.max_memory < least_memory)
      fail(most->position, "the proxy cannot work in so little", "write 64MiB or more");
  }
  if (const Node* admin = fields.find("admin")) server.admin = read_admin(*admin, context);
  if (const Node* timeout = fields.find("approval_timeout")) server.approval_timeout = read_duration(*timeout);
  if (const Node* store = fields.find("store")) server.store = read_store(*store, context);
  if (const Node* metrics = fields.find("metrics")) server.metrics = read_listen_address(*metrics);
  if (const Node* webhook = fields.find("webhook")) server.webhook = read_webhook(*webhook, context);
  if (const Node* timeout = fields.find("drain_timeout")) server.drain_timeout = read_duration(*timeout);
  server.replica = context.machine.variable("PENSTOCK_REPLICA");
  if (const Node* replicas = fields.find("replicas")) {
    for (const auto& [name, value] : read_named(*replicas, "replicas"))
      server.replicas.push_back(read_replica(*name, *value, context));
    check_replica_is_listed(*replicas, server);
  }
  return server;
}

std::optional<Telemetry> read_telemetry(const Node& node, const Context& context) {
  if (node.is_null()) return std::nullopt;
  const Fields fields(node, "telemetry", {"otlp", "headers"});
  const Node& url = fields.need("otlp", "http://localhost:4318");
  Telemetry telemetry{std::string(read_text(url, "a URL"))};
  if (!Webhook::is_usable(telemetry.otlp))
    fail(url.position, "this is not a collector's URL", "write it as in http://localhost:4318");
  if (const Node* headers = fields.find("headers")) {
    for (const auto& [name, value] : read_named(*headers, "headers")) {
      if (!is_token(name->text)) fail(name->position, "this is not a header's name", "write it as in authorization");
      telemetry.headers.emplace_back(name->text, read_secret_ref(*value, "header", context));
    }
  }
  return telemetry;
}

}  // namespace penstock::policy::loader
