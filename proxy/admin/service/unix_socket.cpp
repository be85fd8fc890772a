#include "proxy/admin/service/unix_socket.hpp"

#include <cerrno>
#include <csignal>

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::server {
namespace {

constexpr std::size_t max_uid_map_size = 16 * 1024;

Descriptor open_socket() { return Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

/// Calls `bind` or `connect`. Gives 0 or an errno value.
int attach(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return ENAMETOOLONG;
  path.copy(address.sun_path, path.size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

/// Zero unless the path is a socket.
ino_t inode_of_socket(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

std::string describe_failure(int cause, const std::string& path) {
  if (cause == ENAMETOOLONG) return "a socket's path can have 107 bytes at most";
  if (cause != EADDRINUSE) return describe_errno(cause);
  return inode_of_socket(path) != 0 ? "another process is listening there" : "something that is not a socket is there";
}

}  // namespace

Result<std::unique_ptr<UnixListener>> UnixListener::open(const std::string& path) {
  if (is_abandoned_socket(path)) ::unlink(path.c_str());
  Descriptor socket = open_socket();
  // Linux gives the file the mode that the socket has when it is bound.
  if (!socket || ::fchmod(socket.get(), 0600) != 0) return file_error("make a private socket for", path);
  if (const int cause = attach(::bind, socket, path); cause != 0) {
    return Error{Reason::bad_configuration,
                 fmt::format("cannot listen on {}: {}", path, describe_failure(cause, path))};
  }
  std::unique_ptr<UnixListener> listener(new UnixListener(std::move(socket), path));
  if (::listen(listener->descriptor(), SOMAXCONN) != 0) return file_error("listen on", path);
  return listener;
}

std::unique_ptr<UnixListener> UnixListener::adopt(Descriptor socket, const std::string& path) {
  std::unique_ptr<UnixListener> listener(new UnixListener(std::move(socket), path));
  listener->owns_file_ = false;
  return listener;
}

UnixListener::UnixListener(Descriptor socket, std::string path)
    : socket_(std::move(socket)), path_(std::move(path)), inode_(inode_of_socket(path_)) {}

UnixListener::~UnixListener() {
  if (owns_file_ && inode_ != 0 && inode_of_socket(path_) == inode_) ::unlink(path_.c_str());
}

Result<Descriptor> connect_to_unix(const std::string& path) {
  Descriptor socket = open_socket();
  if (const int cause = attach(::connect, socket, path); cause != 0) {
    return Error{Reason::connect_failed, describe_failure(cause, path)};
  }
  return socket;
}

bool is_abandoned_socket(const std::string& path) {
  return inode_of_socket(path) != 0 && attach(::connect, open_socket(), path) == ECONNREFUSED;
}

std::optional<std::uint32_t> uid_of_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_known = ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid != ~uid_t{0};
  return is_known ? std::optional(peer.uid) : std::nullopt;
}

Status check_peer_is_unconfined(int socket) {
  Error refusal{Reason::bad_request,
                "this socket does not serve other user namespaces, such as a sandbox's; use an address and a token"};
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return refusal;
  // A TCP peer has no pid, and nor has one from outside this process's container.
  if (peer.pid == 0) return {};
  const Result<std::string> ours = read_file("/proc/self/uid_map", max_uid_map_size);
  const Result<std::string> theirs = read_file(fmt::format("/proc/{}/uid_map", peer.pid), max_uid_map_size);
  if (ours && theirs) return *ours == *theirs ? Status() : refusal;
  // A kernel may have no user namespaces, and /proc may hide root's processes. A peer that has exited proves nothing.
  const bool has_no_maps = !ours && ::access("/proc/self/uid_map", F_OK) != 0 && ::access("/proc/self", F_OK) == 0;
  const bool is_another_users = ours && ::kill(peer.pid, 0) != 0 && errno == EPERM;
  return has_no_maps || is_another_users ? Status() : refusal;
}

}  // namespace penstock::server
