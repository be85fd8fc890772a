#pragma once

#include <string_view>

namespace penstock::redaction {

/// What is done about a secret in traffic.
enum class Action { mask, block, log, none };

/// As a policy and an audit record spell it.
constexpr std::string_view name_of(Action action) {
  switch (action) {
    case Action::mask:
      return "mask";
    case Action::block:
      return "block";
    case Action::log:
      return "log";
    case Action::none:
      break;
  }
  return "none";
}

}  // namespace penstock::redaction
