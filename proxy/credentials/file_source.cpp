#include <sys/stat.h>

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/credentials/stored.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

// Two writes within one tick of a file system's clock leave the same time stamp, so a stamp proves nothing until its
// tick is over. A stamp of whole seconds suggests a file system that keeps nothing finer.
constexpr std::chrono::nanoseconds fine_tick = 50ms;
constexpr std::chrono::nanoseconds coarse_tick = 2s;

class FileSource final : public Stored {
 public:
  FileSource(policy::SecretRef reference, const Clock& clock) : reference_(std::move(reference)), clock_(clock) {}

  std::optional<Version> version() const override {
    struct stat status{};
    if (::stat(reference_.name.c_str(), &status) != 0) return std::nullopt;
    const auto device = static_cast<std::int64_t>(status.st_dev);
    const auto inode = static_cast<std::int64_t>(status.st_ino);
    if (S_ISFIFO(status.st_mode)) return Version{device, inode};  // A pipe can be read only once.

    // Unlike the modification time, the change time cannot be set back by `cp -p` or `touch`.
    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    const auto age = clock_.wall_time().time_since_epoch() - changed;
    if (age < (status.st_ctim.tv_nsec == 0 ? coarse_tick : fine_tick)) return std::nullopt;
    return Version{device, inode, status.st_size, changed.count()};
  }

  Result<Secret> read() const override { return read_secret(reference_); }

 private:
  policy::SecretRef reference_;
  const Clock& clock_;
};

}  // namespace

std::unique_ptr<Stored> make_file_source(const policy::SecretRef& reference, const Clock& clock) {
  return std::make_unique<FileSource>(reference, clock);
}

}  // namespace penstock::credentials
