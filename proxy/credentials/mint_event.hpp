#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "policy/base/clock.hpp"

namespace penstock::credentials {

/// Who is asking for a credential. Borrows everything.
struct Caller {
  std::string_view tool;
  std::string_view grant;   // Its id, or empty.
  std::string_view labels;  // The grant's, as records spell them.
};

/// One fetch or revocation, whether it worked or not. It owns nothing.
struct MintEvent {
  enum class Kind { mint, revoke };

  Kind kind;
  std::string_view credential;
  Caller caller;
  Duration took;
  std::optional<std::string_view> failure;  // Masked.
};

/// Called on the issuer thread.
using MintObserver = std::function<void(const MintEvent&)>;

}  // namespace penstock::credentials
