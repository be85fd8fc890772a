#include "proxy/cli/admin/reply.hpp"

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {

Exit show_reply(const Options& options, const Result<std::string>& reply, void (*print)(const boost::json::object&)) {
  if (!reply) return fail(reply.error().message);
  const std::optional<boost::json::object> parsed = parse_json_object(*reply);
  if (!parsed) return fail("the admin API's reply is not JSON");
  if (options.json) {
    fmt::print("{}", *reply);
  } else {
    print(*parsed);
  }
  return Exit::yes;
}

}  // namespace penstock::cli
