#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <sys/types.h>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::server {

/// A listening socket that only its owner has ever been able to open. Destroying it removes its file.
class UnixListener {
 public:
  /// Replaces a socket that nobody listens on, and nothing else.
  static Result<std::unique_ptr<UnixListener>> open(const std::string& path);
  /// One that another process listens on at `path`. The file stays that process's to remove.
  static std::unique_ptr<UnixListener> adopt(Descriptor socket, const std::string& path);
  UnixListener(const UnixListener&) = delete;
  ~UnixListener();

  int descriptor() const { return socket_.get(); }
  /// Whether destroying it removes the file.
  void set_owns_file(bool owns) { owns_file_ = owns; }

 private:
  UnixListener(Descriptor socket, std::string path);

  Descriptor socket_;
  std::string path_;
  ino_t inode_;
  bool owns_file_ = true;
};

/// Non-blocking. Fails with `connect_failed`.
Result<Descriptor> connect_to_unix(const std::string& path);

/// Whether the path is a socket that nobody listens on.
bool is_abandoned_socket(const std::string& path);

/// Unset unless the socket is a Unix one.
std::optional<std::uint32_t> uid_of_peer(int socket);

/// Refuses the peer of a Unix socket that is in another user namespace, as `run`'s commands are. They have the owner's
/// uid, and a socket made after they started is not hidden from them. Any other kind of socket passes.
Status check_peer_is_unconfined(int socket);

}  // namespace penstock::server
