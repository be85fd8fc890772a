#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock {

/// A helper program, such as nft or git, that runs with no shell and with `/` as its working directory.
class Process {
 public:
  struct Options {
    std::string_view input;
    std::optional<std::vector<std::string>> environment;  // NAME=VALUE. Unset: this process's.
  };

  /// The command starts with an absolute path.
  static Result<Process> start(std::vector<std::string> command, Options options);
  static Result<std::string> run(std::vector<std::string> command, Options options);

  /// Waits for the program, and returns its stdout. If it fails, the error quotes its stderr. It is killed after 20 s.
  Result<std::string> finish();

 private:
  std::string name_;
  pid_t id_ = 0;
  std::array<Descriptor, 3> streams_;
};

/// The form that exec takes. It borrows the texts.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

}  // namespace penstock
