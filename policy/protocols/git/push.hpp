#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::protocols {

struct RefUpdate {
  std::string ref;
  bool deletes = false;

  bool operator==(const RefUpdate&) const = default;
};

/// What comes before the pack in a git-receive-pack request (gitprotocol-pack).
struct Push {
  std::vector<RefUpdate> updates;  // Empty in the probe that git sends before a large push.
  std::vector<std::string> options;
  bool wants_report = false;
  bool has_side_band = false;

  bool operator==(const Push&) const = default;
};

/// Takes only what git's own client would send, so that no server can find a command in it that this did not.
class PushParser {
 public:
  static constexpr std::size_t max_ref_size = 1024;

  /// `body` is all that has come, from its start; each byte is parsed once. An error is final.
  Status parse(std::string_view body, bool is_whole);
  bool is_done() const { return state_ == State::done; }
  const Push& push() const { return push_; }

 private:
  enum class State {
    start,
    commands,
    certificate_version,
    certificate_header,
    certificate_commands,
    signature,
    after_certificate,
    options,
    after_probe,
    done,
  };

  bool take_flush();
  bool take_line(std::string_view line);
  bool take_first_line(std::string_view line);
  bool take_certificate_line(std::string_view line);
  bool take_command(std::string_view line);

  State state_ = State::start;
  std::size_t parsed_ = 0;
  bool has_options_ = false;
  Push push_;
};

/// The body of a reply that rejects each update, for the reason at the same index. Git shows `message` above them.
std::string report_rejection(const Push& push, std::span<const std::string> reasons, std::string_view message);

}  // namespace penstock::protocols
