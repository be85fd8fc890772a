#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::pipeline {

/// A refusal, masked and cut as in its record. What is not known is empty or 0. The texts last only for the call, and
/// may hold any byte: pass them through `printable` before showing them.
struct Refused {
  std::string_view method;
  std::string_view host;
  std::uint16_t port;
  std::string_view path;
  Reason reason;
  std::string_view message;
  std::string_view suggestion;  // The allow rule, as YAML, that would lift it.
  std::string_view tool;
  std::string_view program;
};

using RefusalObserver = std::function<void(const Refused&)>;

}  // namespace penstock::pipeline
