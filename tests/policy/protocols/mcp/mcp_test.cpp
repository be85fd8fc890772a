#include <gmock/gmock.h>

#include "policy/protocols/mcp/listing.hpp"
#include "policy/protocols/mcp/request.hpp"
#include "tests/policy/load/loading.hpp"

namespace penstock::protocols {
namespace {

using policy::loading::error_of;
using policy::loading::with_rule;
using testing::HasSubstr;

std::string verdict(const std::string& rule, const std::string& body) {
  const policy::Policy policy = policy::loading::load(with_rule("{host: a.test, mcp: " + rule + "}"));
  const Result<McpRequest> request = read_mcp_request(body);
  if (!request) return request.error().message;
  const Status permitted = check(*policy.tools[0].allow[0].as<policy::McpRule>(), request->messages.at(0));
  return permitted ? "passes" : permitted.error().message;
}

std::string asking(const std::string& method) { return R"({"id":1,"method":")" + method + "\"}"; }

std::string calling(const std::string& tool, const std::string& arguments = "{}") {
  return R"({"id":1,"method":"tools/call","params":{"name":")" + tool + R"(","arguments":)" + arguments + "}}";
}

TEST(Mcp, TheHandshakeAndAnswersNeedNoPermission) {
  for (const std::string& body :
       {asking("initialize"), asking("server/discover"), asking("ping"), asking("tools/list"),
        std::string(R"({"method":"notifications/initialized"})"), std::string(R"({"id":1,"error":{}})")}) {
    EXPECT_EQ(verdict("{}", body), "passes") << body;
  }
  EXPECT_EQ(verdict("{}", R"({"id":null,"method":"notifications/initialized"})"), "passes");
  EXPECT_THAT(verdict("{}", calling("a")), HasSubstr("not in `mcp.tools`"));
  EXPECT_THAT(verdict("{}", asking("notifications/x")), HasSubstr("not in `mcp.methods`"));
  EXPECT_THAT(verdict("{}", R"({"method":"resources/read"})"), HasSubstr("not in `mcp.methods`"));
  EXPECT_THAT(verdict("{}", R"({"method":"ping","result":1})"), HasSubstr("either"));
  EXPECT_THAT(verdict("{}", R"({"method":["tools/call"]})"), HasSubstr("plain name"));
}

TEST(Mcp, MethodsNeverOpenATool) {
  const std::string rule = "{methods: '*'}";
  EXPECT_EQ(verdict(rule, asking("resources/read")), "passes");
  EXPECT_THAT(verdict(rule, calling("a")), HasSubstr("not in `mcp.tools`"));
  EXPECT_THAT(verdict(rule, asking("Tools/Call")), HasSubstr("not in `mcp.methods`"));
}

TEST(Mcp, ToolsMatchAsAWhole) {
  const std::string rule = "{tools: [search, 'get_*_info', '*_read']}";
  for (const char* tool : {"search", "get_a/b_info", "get__info", "file_read"}) {
    EXPECT_EQ(verdict(rule, calling(tool)), "passes") << tool;
  }
  for (const char* tool : {"Search", "search2", "get_info", "get_a_info_", "drop\\u0000_read", " file_read", ""}) {
    EXPECT_NE(verdict(rule, calling(tool)), "passes") << tool;
  }
}

TEST(Mcp, AnArgumentWithAPatternMustBeThereAndMatch) {
  const auto with = [](const std::string& arguments) {
    return verdict("{tools: '*', arguments: {'a*': {repo_id: 'acme/.*|[0-9]|true'}}}", calling("ab", arguments));
  };
  for (const char* value : {R"("acme/x")", R"("\u0061cme/")", "7", "true"}) {
    EXPECT_EQ(with(std::string(R"({"other":[],"repo_id":)") + value + "}"), "passes") << value;
  }
  for (const char* value : {R"("x/acme/x")", R"("acme/x\nother/y")", "77", "7e1", "false"}) {
    EXPECT_THAT(with(std::string(R"({"repo_id":)") + value + "}"), HasSubstr("another value")) << value;
  }
  EXPECT_THAT(with("{}"), HasSubstr("is missing"));
  EXPECT_THAT(with(R"("{\"repo_id\":7}")"), HasSubstr("is missing"));
  EXPECT_THAT(with(R"({"repo_id":["acme/x"]})"), HasSubstr("is not a string"));
  EXPECT_THAT(with(R"({"repo_id":null})"), HasSubstr("is not a string"));
  EXPECT_THAT(with(R"({"repo_id":7,"repoId":"x"})"), HasSubstr("another spelling"));
}

TEST(Mcp, ARuleThatWouldNotHoldDoesNotLoad) {
  const std::pair<const char*, const char*> cases[] = {
      {"mcp: {tools: [create], arguments: {craete: {a: b}}}", "did you mean 'create'"},
      {"mcp: {tools: [a], arguments: {a: {b: '('}}}", "pattern"},
      {"mcp: {tools: [a], arguments: {a: {b: [c, d]}}}", "expected a pattern"},
      {"mcp: {tools: [a], arguments: {a: b}}", "this tool's arguments"},
      {"mcp: {tools: 'a, b'}", "write a list"},
      {"mcp: {tool: a}", "did you mean 'tools'"},
      {"mcp: {methods: tools/call}", "cannot permit calls"},
      {"mcp: {methods: POST}", "HTTP method"},
      {"mcp: {}, methods: GET", "sent by POST"},
      {"mcp: {}, mode: passthrough", "cannot be enforced"},
      {"mcp: {}, graphql: {}", "cannot share"},
  };
  for (const auto& [keys, said] : cases) {
    EXPECT_THAT(error_of(with_rule(std::string("{host: a.test, ") + keys + "}")), HasSubstr(said));
  }
  EXPECT_THAT(error_of(with_rule("{host: a.test, mcp: {}}", "deny")), HasSubstr("no meaning in a deny rule"));
}

using Format = ListingFilter::Format;

/// The same however the reply is cut.
std::string filtered(Format format, std::string_view reply) {
  const auto in_pieces_of = [&](std::size_t size) {
    ListingFilter filter(format, [](std::string_view tool) { return tool == "yes"; }, 200);
    std::string out;
    for (std::size_t at = 0; at < reply.size(); at += size) {
      if (!filter.feed(reply.substr(at, size), out)) return std::string("fails");
    }
    return filter.finish(out) ? out : "fails";
  };
  std::string bytewise = in_pieces_of(1);
  for (std::size_t size = 2; size <= reply.size(); ++size) EXPECT_EQ(in_pieces_of(size), bytewise) << size;
  return bytewise;
}

TEST(ListingFilter, ChangesOnlyTheToolsOfResults) {
  EXPECT_EQ(filtered(Format::json, R"([{"result":{"tools":[{"name":"no"}, {"name":"yes","A":1.0,"a":2},{},)"
                                   R"({"name":"yes","name":"no"}]}}, {"params":{"tools":[{"name":"no"}]}}])"),
            R"([{"result":{"tools":[{"name":"yes","A":1.0,"a":2}]}}, {"params":{"tools":[{"name":"no"}]}}])");
  for (const char* same :
       {R"({"result":{"tools":[ {"name":"yes"} ]}})", R"({"result":{"tools":{}}})", "Accepted", ""}) {
    EXPECT_EQ(filtered(Format::json, same), same);
  }
}

TEST(ListingFilter, ReadsEventsAsClientsDo) {
  const std::string listing = R"({"result":{"tools":[{"name":"no"}]}})";
  const std::string emptied = R"(data: {"result":{"tools":[]}})";
  EXPECT_EQ(
      filtered(Format::event_stream, ": hi\r\nid: 1\r\ndata:" + listing + "\r\nevent: message\r\n\r\ndata: x\r\r"),
      ": hi\r\nid: 1\r\n" + emptied + "\nevent: message\n\r\ndata: x\r\r");
  EXPECT_EQ(filtered(Format::event_stream, "\xef\xbb\xbf" + ("data: " + listing) + "\n\n"), emptied + "\n\n");
  EXPECT_EQ(filtered(Format::event_stream, "data: " + listing), emptied + "\n");
}

TEST(ListingFilter, FailsOnAListThatIsBrokenOrTooLong) {
  EXPECT_EQ(filtered(Format::event_stream, "data: {\"result\":{\"tools\":[\n\n"), "fails");
  EXPECT_EQ(filtered(Format::event_stream, "data: " + std::string(200, 'x')), "fails");
  const std::string event = "data: " + std::string(150, 'x') + "\n\n";
  EXPECT_EQ(filtered(Format::event_stream, event + event), event + event);
}

}  // namespace
}  // namespace penstock::protocols
