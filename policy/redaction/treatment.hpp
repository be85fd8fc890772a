#pragma once

#include <cstddef>
#include <string_view>

#include "policy/redaction/action.hpp"

namespace penstock::redaction {

/// What is done in one place about each kind of secret. `none` means that the kind is not looked for.
struct Treatment {
  Action known = Action::none;
  Action detected = Action::none;

  /// A response.
  static constexpr Treatment known_only(Action action) { return {action, Action::none}; }
  static constexpr Treatment text(Action action) { return {action, action}; }
  /// Bytes that a mask would corrupt: a binary or checksummed body.
  static constexpr Treatment binary(Action action) { return text(action).in_binary(); }
  /// A key belongs here, so detectors only log. See Finding::is_foreign_to.
  static constexpr Treatment authentication(Action action) { return {action, at_most_log(action)}; }

  constexpr Treatment in_binary() const {
    return {known == Action::mask ? Action::block : known, at_most_log(detected)};
  }

 private:
  static constexpr Action at_most_log(Action action) { return action == Action::none ? action : Action::log; }
};

/// The offset of the first control byte that text does not hold, or npos. Text may hold 0x07 to 0x0D, and escape.
/// A stream is text up to that byte and binary from it on, which is the same however it is cut.
std::size_t find_binary_byte(std::string_view bytes);

}  // namespace penstock::redaction
