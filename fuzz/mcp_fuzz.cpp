#include <algorithm>

#include <boost/json/parse.hpp>

#include "fuzz/target.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/mcp/listing.hpp"
#include "policy/protocols/mcp/request.hpp"

namespace {

namespace json = boost::json;
using namespace penstock;
using protocols::ListingFilter;

/// Go's decoder reads half of a surrogate pair as U+FFFD, where Boost's refuses it. No check depends on a whole pair.
std::string without_surrogates(std::string text) {
  for (std::size_t at = text.find('\\'); at < text.size(); at = text.find('\\', at + 2)) {
    if (text.size() - at < 6 || text[at + 1] != 'u') continue;
    const std::uint64_t unit = parse_unsigned(std::string_view(text).substr(at + 2, 4), 16).value_or(0);
    if (unit >= 0xd800 && unit <= 0xdfff) text.replace(at + 2, 4, "fffd");
  }
  return text;
}

json::value tree_of(std::string_view text) {
  json::parse_options options;
  options.max_depth = protocols::max_nesting;
  boost::system::error_code error;
  json::value tree = json::parse(without_surrogates(std::string(text)), error, {}, options);
  return error ? json::value() : tree;
}

json::array messages_in(std::string_view text) {
  json::value tree = tree_of(text);
  json::array messages;
  if (tree.is_array()) return tree.get_array();
  messages.push_back(std::move(tree));
  return messages;
}

const json::value& member(const json::value& parent, std::string_view key) {
  static const json::value absent;
  const json::value* found = parent.is_object() ? parent.get_object().if_contains(key) : nullptr;
  return found != nullptr ? *found : absent;
}

/// What passes is what a server that builds a tree would find permitted.
void check_request(std::string_view body) {
  static const policy::McpRule rule = [] {
    policy::McpRule made;
    made.tools = {"yes"};
    made.arguments = {*policy::McpArgument::parse("*", "repo", "acme")};
    return made;
  }();
  const auto request = protocols::read_mcp_request(body);
  if (!request) return;
  const json::array trees = messages_in(body);
  require(trees.size() == request->messages.size(), "a member of the batch was missed");
  for (std::size_t index = 0; index < trees.size(); ++index) {
    const json::value& params = member(trees[index], "params");
    if (member(trees[index], "method") != "tools/call") continue;
    const bool is_permitted = member(params, "name") == "yes" && member(member(params, "arguments"), "repo") == "acme";
    require(is_permitted || !check(rule, request->messages[index]), "a forbidden call passes");
  }
  const std::string errors = mcp_errors(*request, Reason::operation_not_allowed, "no");
  require(errors.empty() || tree_of(errors).is_structured(), "a refusal is not JSON");
}

std::optional<std::string> filtered(ListingFilter::Format format, std::string_view reply, std::size_t piece) {
  ListingFilter filter(format, [](std::string_view tool) { return tool == "yes"; }, 1024);
  std::string out;
  for (std::size_t at = 0; at < reply.size(); at += piece) {
    if (!filter.feed(reply.substr(at, piece), out)) return std::nullopt;
  }
  if (!filter.finish(out)) return std::nullopt;
  return out;
}

void check_reply(std::string_view reply) {
  const auto events = filtered(ListingFilter::Format::event_stream, reply, reply.size());
  require(events == filtered(ListingFilter::Format::event_stream, reply, 1), "the cuts change a stream");
  require(reply.find("result") != std::string_view::npos || reply.find('\\') != std::string_view::npos || !events ||
              events == reply,
          "a stream with no result was changed");

  const auto whole = filtered(ListingFilter::Format::json, reply, reply.size());
  if (!whole || !tree_of(reply).is_structured()) return;
  require(tree_of(*whole).is_structured(), "a filtered reply is not JSON");
  for (const json::value& message : messages_in(*whole)) {
    const json::array* tools = member(member(message, "result"), "tools").if_array();
    const auto is_permitted = [](const json::value& tool) { return member(tool, "name") == "yes"; };
    require(tools == nullptr || std::ranges::all_of(*tools, is_permitted), "a forbidden tool is listed");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_request(bytes);
  check_reply(bytes);
  return 0;
}
