#include "proxy/sandbox/runs/layer.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "policy/base/encoding.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/runs/locked_directory.hpp"

namespace penstock::sandbox {
namespace {

constexpr int max_parallel_runs = 4096;

}  // namespace

Result<Layer> Layer::acquire(const std::string& state, const std::string& project, const std::string& tool) {
  const std::string stem = fmt::format("{}/{}", directory_in(state), short_digest(tool + '\n' + project));
  Layer layer;
  for (int number = 1; number <= max_parallel_runs; ++number) {
    layer.path_ = fmt::format("{}-{}", stem, number);
    if (Status made = make_private_directory(layer.path_); !made) return made.error();
    layer.lock_ = try_lock(layer.path_);
    // Its time says when it was last used.
    if (layer.lock_ && ::futimens(layer.lock_.get(), nullptr) == 0) return layer;
  }
  return file_error("lock", layer.path_);
}

}  // namespace penstock::sandbox
