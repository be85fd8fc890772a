#include <filesystem>

#include <fmt/format.h>

#include "policy/load/embedded.hpp"
#include "policy/load/load.hpp"
#include "policy/load/starter.hpp"
#include "policy/yaml/document.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

namespace fs = std::filesystem;

// It holds no secret, and a service's user must be able to read it.
constexpr unsigned file_mode = 0644;
constexpr std::string_view schema_name = "./policy.schema.json";

// A broken link counts.
bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// Where the other commands look, in order.
std::vector<fs::path> usual_places(const policy::Machine& machine) {
  if (const std::string named = machine.variable("PENSTOCK_POLICY"); !named.empty()) return {named};
  std::vector<fs::path> places;
  for (const std::string& directory : policy::policy_directories(machine))
    places.emplace_back(directory + "/policy.yaml");
  return places;
}

// The policy is of use without it, so nothing here is an error.
void write_schema(const fs::path& path) {
  const std::string_view schema = policy::loader::embedded_policy_schema();
  if (!is_taken(path)) {
    if (const Status written = create_file(path, schema, file_mode); !written) warn(written.error().message);
    return;
  }
  std::error_code ignored;
  const Result<std::string> kept =
      fs::is_regular_file(path, ignored) ? read_file(path, policy::loader::max_policy_bytes) : std::string();
  if (!kept || *kept != schema) warn(path.string() + " is not this version's schema, and is left as it is");
}

}  // namespace

Exit init(const Options& options) {
  const policy::Machine machine = policy::this_machine();
  const std::vector<fs::path> places = usual_places(machine);
  const fs::path file = options.policy ? fs::path(*options.policy) : places.front();
  const bool to_stdout = file == "-";
  if (!to_stdout && is_taken(file)) {
    return fail(file.string() + " exists, and init never overwrites; remove it, or name another file");
  }
  const auto text = policy::starter_policy(options.presets, to_stdout ? "" : schema_name, machine);
  if (!text) return fail(text.error().message);
  if (to_stdout) {
    fmt::print("{}", *text);
    return Exit::yes;
  }

  std::error_code ignored;  // Creating the file fails too, and says why.
  fs::create_directories(file.parent_path(), ignored);
  if (const Status written = create_file(file, *text, file_mode); !written) return fail(written.error().message);
  write_schema((file.parent_path() / schema_name).lexically_normal());
  const bool is_found = fs::equivalent(file, places.front(), ignored);
  if (is_found && places.size() > 1 && is_taken(places.back())) {
    warn(fmt::format("this policy now takes the place of {} for you", places.back().string()));
  }
  fmt::print("wrote {}{}\n", file.string(), is_found ? "" : "; use it with --policy");
  return Exit::yes;
}

}  // namespace penstock::cli
