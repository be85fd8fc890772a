#include "policy/base/text.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

Endpoint read_resolver(const Node& node) {
  const std::string_view text = read_text(node, "a resolver's address");
  if (const auto address = IpAddress::parse(text)) return {*address, 53};
  if (const auto endpoint = Endpoint::parse(text); endpoint && endpoint->port != 0) return *endpoint;
  fail(node.position, "this is not a resolver's address", "write an IP address, with a port if that is not 53");
}

Timeouts read_timeouts(const Node& node) {
  const Fields fields(node, "timeouts", {"connect", "first_byte", "idle"});
  Timeouts timeouts;
  if (const Node* connect = fields.find("connect")) timeouts.connect = read_duration(*connect);
  if (const Node* first_byte = fields.find("first_byte")) timeouts.first_byte = read_duration(*first_byte);
  if (const Node* idle = fields.find("idle")) timeouts.idle = read_duration(*idle);
  return timeouts;
}

ParentProxy read_parent_url(const Node& node) {
  constexpr std::string_view form = "write it as http://HOST:PORT or https://HOST:PORT";
  const std::string_view text = read_text(node, "a URL");
  if (text.find('@') != std::string_view::npos) {
    fail(node.position, "the parent proxy's URL cannot hold a user or password",
         "put USER:PASSWORD in a variable or file, and name that in 'auth'");
  }
  const bool has_scheme = text.find("://") != std::string_view::npos;
  if (has_scheme && !equals_ignoring_case(text.substr(0, 7), "http://") &&
      !equals_ignoring_case(text.substr(0, 8), "https://")) {
    fail(node.position, "only an http or https parent proxy is supported", form);
  }
  Url url = parsed(node, Url::parse(std::string(has_scheme ? "" : "http://").append(text)), "this is not a URL", form);
  if (url.path != "/") fail(node.position, "a proxy's URL has no path", form);
  return {.authority = std::move(url.authority), .tls = url.tls};
}

ParentProxy read_parent(const Node& node, const Context& context) {
  if (node.is_scalar()) return read_parent_url(node);
  const Fields fields(node, "parent proxy", {"url", "auth", "bypass", "resolve"});
  ParentProxy parent = read_parent_url(fields.need("url", "http://proxy.example.com:3128"));
  if (const Node* auth = fields.find("auth")) parent.auth = read_secret_ref(*auth, "auth", context);
  if (const Node* bypass = fields.find("bypass")) {
    for (const Node* item : read_list(*bypass))
      parent.bypass.push_back(read_host_pattern(*item, read_text(*item, "a host")));
  }
  if (const Node* resolve = fields.find("resolve")) {
    parent.resolves_names = read_choice(*resolve, "place to resolve", {"local", "parent"}) == 1;
  }
  return parent;
}

}  // namespace

Upstream read_upstream(const Node& node, const Context& context) {
  const Fields fields(node, "upstream", {"resolvers", "ca_file", "proxy", "timeouts"});
  Upstream upstream;
  if (const Node* resolvers = fields.find("resolvers")) {
    for (const Node* item : read_filled_list(*resolvers, "resolvers"))
      upstream.resolvers.push_back(read_resolver(*item));
  }
  if (const Node* ca_file = fields.find("ca_file")) upstream.ca_file = read_file_path(*ca_file, context);
  if (const Node* proxy = fields.find("proxy")) upstream.proxy = read_parent(*proxy, context);
  if (const Node* timeouts = fields.find("timeouts")) upstream.timeouts = read_timeouts(*timeouts);
  return upstream;
}

}  // namespace penstock::policy::loader
