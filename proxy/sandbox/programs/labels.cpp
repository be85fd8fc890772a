#include "proxy/sandbox/programs/labels.hpp"

#include "proxy/sandbox/programs/caller.hpp"

namespace penstock::sandbox {
namespace {

constexpr rlim_t first_label = 1'000'000;

}  // namespace

bool set_label(pid_t process, std::size_t tool) {
  rlimit limit{};
  if (::prlimit(process, label_resource, nullptr, &limit) != 0) return false;
  limit.rlim_cur = first_label + tool;
  return ::prlimit(process, label_resource, &limit, nullptr) == 0;
}

std::optional<std::size_t> label_at(const std::string& directory) {
  const std::optional<std::uint64_t> limit = number_in(directory + "/limits", "\nMax file locks");
  return limit && *limit >= first_label ? std::optional(*limit - first_label) : std::nullopt;
}

}  // namespace penstock::sandbox
