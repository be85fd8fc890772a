#include "policy/loader/sections.hpp"
#include "policy/loader/values.hpp"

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

}  // namespace

Upstream read_upstream(const Node& node, const Context& context) {
  const Fields fields(node, "upstream", {"resolvers", "ca_file", "timeouts"});
  Upstream upstream;
  if (const Node* resolvers = fields.find("resolvers")) {
    for (const Node* item : read_filled_list(*resolvers, "resolvers"))
      upstream.resolvers.push_back(read_resolver(*item));
  }
  if (const Node* ca_file = fields.find("ca_file")) upstream.ca_file = read_file_path(*ca_file, context);
  if (const Node* timeouts = fields.find("timeouts")) upstream.timeouts = read_timeouts(*timeouts);
  return upstream;
}

}  // namespace penstock::policy::loader
