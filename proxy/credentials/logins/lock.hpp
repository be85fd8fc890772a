#pragma once

#include <string>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "proxy/net/task.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::credentials {

struct LockName {
  enum class Kind {
    file,       // Held with flock.
    directory,  // Held while it exists and its holder keeps touching it.
  };

  Kind kind;
  std::string path;
};

/// The locks that an agent takes to change its login. They are held until this is destroyed.
class LoginLock {
 public:
  explicit LoginLock(const Clock& clock) : clock_(clock) {}
  LoginLock(const LoginLock&) = delete;
  ~LoginLock() { release(); }

  /// Takes all of them or none. Gives up early enough to leave a refresh its time.
  net::Task<Status> take(const std::vector<LockName>& names);
  /// Keep this running while they are held. Never ends.
  net::Task<> show_life();

 private:
  /// False if another holds it.
  Result<bool> try_file(const std::string& path);
  Result<bool> try_directory(const std::string& path);
  void release();

  const Clock& clock_;
  std::vector<Descriptor> files_;
  std::vector<std::string> directories_;
};

}  // namespace penstock::credentials
