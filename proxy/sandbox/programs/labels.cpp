#include "proxy/sandbox/programs/labels.hpp"

#include "proxy/sandbox/programs/caller.hpp"

namespace penstock::sandbox {
namespace {

constexpr rlim_t first_label = 1'000'000;

std::optional<std::size_t> label_in(std::uint64_t limit) {
  return limit >= first_label && limit != RLIM_INFINITY ? std::optional(limit - first_label) : std::nullopt;
}

}  // namespace

bool set_label(pid_t process, std::size_t tool) {
  rlimit limit{};
  if (::prlimit(process, label_resource, nullptr, &limit) != 0) return false;
  limit.rlim_cur = first_label + tool;
  return ::prlimit(process, label_resource, &limit, nullptr) == 0;
}

std::optional<std::size_t> label_of(pid_t thread) {
  rlimit limit{};
  return thread > 0 && ::prlimit(thread, label_resource, nullptr, &limit) == 0 ? label_in(limit.rlim_cur)
                                                                               : std::nullopt;
}

std::optional<std::size_t> label_at(const std::string& directory) {
  return label_in(number_in(directory + "/limits", "\nMax file locks").value_or(0));
}

}  // namespace penstock::sandbox
