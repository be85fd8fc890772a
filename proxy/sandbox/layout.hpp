#pragma once

#include <list>
#include <set>
#include <string>
#include <vector>

#include "policy/types/error.hpp"
#include "proxy/sandbox/placeholder.hpp"

namespace penstock::sandbox {

/// How the command's files differ from the user's. Every path is absolute, exists, and leads through no link.
/// It must outlive the sandbox.
class Layout {
 public:
  struct Replacement {
    std::string content;
    std::set<std::string> paths;
  };

  /// A file can no longer be opened, and a directory is empty. Fails if there is no such path.
  Status hide(const std::string& path);
  /// Applies to all beneath the path, but for a longer path. `make_writable` wins a tie, and also lends a socket.
  Status make_read_only(const std::string& path);
  Status make_writable(const std::string& path);
  /// Makes the path read-only, or if it does not exist, makes sure that the command cannot create it.
  Status freeze(const std::string& path);
  /// Freezes a file of settings, with a placeholder if there is none.
  Status reserve(const std::string& path);
  /// Shows `content` in place of those of `paths` that are files, and returns these.
  std::set<std::string> replace(const std::vector<std::string>& paths, std::string content);
  /// Hides the Unix sockets that are bound in this network namespace or lie under /run, but for those lent.
  void hide_host_sockets();

  std::set<std::string> hidden;
  std::set<std::string> read_only;
  std::set<std::string> writable;
  std::set<std::string> lent_sockets;
  /// The directories and links that lead to a protected path. Moving one would let another file take that path.
  std::set<std::string> pinned;
  std::vector<Replacement> replacements;

 private:
  struct Walk {
    std::string reached;  // The path, or as much of it as there is.
    int error = 0;
  };
  Walk pin(const std::string& path);
  Status pin_into(std::set<std::string>& paths, const std::string& path);

  std::list<Placeholder> placeholders_;
};

}  // namespace penstock::sandbox
