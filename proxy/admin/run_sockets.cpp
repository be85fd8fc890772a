#include "proxy/admin/run_sockets.hpp"

#include <cerrno>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "proxy/os/file.hpp"

namespace penstock::server {

Result<RunSockets> RunSockets::open(IfMissing if_missing) {
  const bool creates = if_missing == IfMissing::create;
  const Result<std::string> state = state_directory();
  if (!state) return creates ? Result<RunSockets>(state.error()) : RunSockets(Descriptor());
  const std::string path = *state + "/approvals";
  if (Status made = creates ? make_private_directory(path) : Status(); !made) return made.error();
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory && (creates || errno != ENOENT)) return file_error("open", path);
  return RunSockets(std::move(directory));
}

Result<std::unique_ptr<Admin>> RunSockets::add(std::string_view run, std::vector<Route> routes,
                                               redaction::KnownSecrets& secrets) const {
  live();
  // Between its bind and its listen a socket looks abandoned. The lock keeps it from being removed then.
  ::flock(directory_.get(), LOCK_SH);
  Result<std::unique_ptr<Admin>> admin = Admin::open(api_of(run), std::move(routes), secrets);
  ::flock(directory_.get(), LOCK_UN);
  return admin;
}

policy::Admin RunSockets::api_of(std::string_view run) const {
  return {.socket = fmt::format("{}/{}.sock", path(), run)};
}

std::vector<std::string> RunSockets::live() const {
  std::vector<std::string> sockets;
  if (!directory_) return sockets;
  const bool may_remove = ::flock(directory_.get(), LOCK_EX | LOCK_NB) == 0;
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator each(path(), error), end; !error && each != end; each.increment(error)) {
    if (!each->is_socket(ignored)) continue;
    if (!is_abandoned_socket(each->path())) {
      sockets.push_back(each->path());
    } else if (may_remove) {
      std::filesystem::remove(each->path(), ignored);
    }
  }
  ::flock(directory_.get(), LOCK_UN);
  return sockets;
}

}  // namespace penstock::server
