#include "proxy/cli/admin_reply.hpp"

#include <fmt/core.h>

#include "policy/types/json.hpp"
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
