#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "policy/base/error.hpp"
#include "policy/base/text.hpp"

// What the protocols' readers share.
namespace penstock::protocols {

inline constexpr std::size_t max_name_size = 256;

inline Error unreadable(std::string why) { return {Reason::operation_not_allowed, std::move(why)}; }

/// A client's text, for a message. A long one is left out: cutting it could leave part of a secret that no mask finds.
inline std::string quote(std::string_view text) {
  return text.size() <= max_name_size ? '\'' + printable(text) + '\'' : "(too long to show)";
}

}  // namespace penstock::protocols
