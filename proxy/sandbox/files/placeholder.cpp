#include "proxy/sandbox/files/placeholder.hpp"

#include <chrono>
#include <ranges>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::string_view comment = "# `penstock run` keeps this file here while a command runs.\n";
constexpr int max_attempts = 50;
constexpr std::chrono::milliseconds pause_between_attempts{2};

}  // namespace

Placeholder::Placeholder(std::string path) : path_(std::move(path)) {
  // A run that is ending may be about to remove the file.
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    create();
    file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
    if (!file_ || (::flock(file_.get(), LOCK_SH | LOCK_NB) == 0 && is_still_there())) return;
    std::this_thread::sleep_for(pause_between_attempts);
  }
}

Placeholder::~Placeholder() {
  // Removing the file would take its cover off in any other sandbox.
  if (file_ && ::flock(file_.get(), LOCK_EX | LOCK_NB) == 0 && is_still_there()) {
    if (const auto text = read_file(path_, comment.size()); text && *text == comment) ::unlink(path_.c_str());
  }
  for (const std::string& directory : std::views::reverse(directories_)) ::rmdir(directory.c_str());
}

void Placeholder::create() {
  for (auto end = path_.find('/', 1); end != std::string::npos; end = path_.find('/', end + 1)) {
    if (std::string parent = path_.substr(0, end); ::mkdir(parent.c_str(), 0755) == 0) directories_.push_back(parent);
  }
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // An empty file holds the place as well, on a full disk.
  [[maybe_unused]] const auto written = file ? ::write(file.get(), comment.data(), comment.size()) : 0;
}

bool Placeholder::is_still_there() const {
  struct stat held{}, named{};
  return ::fstat(file_.get(), &held) == 0 && ::lstat(path_.c_str(), &named) == 0 && S_ISREG(named.st_mode) &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace penstock::sandbox
