#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::console {

/// A log that may be growing, read forwards once and backwards on demand. It holds no index, so a long log costs no
/// memory. A place in it is an offset in bytes, which goes on rising if the file is replaced.
class LogFile {
 public:
  static Result<LogFile> open(const std::string& path);
  /// For lines that have no file. It keeps the last 32 to 64 MiB.
  static Result<LogFile> in_memory();
  void append(std::string_view lines);

  /// Visits the next few lines. False if there were none.
  bool read_on(const std::function<void(std::string_view)>& visit);
  /// From 0 to 1.
  double progress() const;

  struct Stretch {
    std::uint64_t newest;
    std::uint64_t oldest;
    bool has_more;  // Lines that were asked for lie before `oldest`.
  };
  /// Visits whole lines between two places, newest first, until `visit` gives false.
  Stretch read_back(std::uint64_t after, std::optional<std::uint64_t> before,
                    const std::function<bool(std::string_view)>& visit) const;

 private:
  LogFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  std::uint64_t size() const;
  std::string read(std::uint64_t from, std::uint64_t to) const;
  /// Just after the last newline before `end`, or `floor`.
  std::uint64_t start_of_line(std::uint64_t end, std::uint64_t floor) const;
  void reopen_if_replaced();

  std::string path_;  // Empty if it is in memory.
  Descriptor file_;
  std::uint64_t base_ = 0;  // The place of the file's first byte.
  // These are offsets in the file.
  std::uint64_t floor_ = 0;
  std::uint64_t read_to_ = 0;
};

}  // namespace penstock::console
