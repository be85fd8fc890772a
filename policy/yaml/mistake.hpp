#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace penstock::policy::loader {

/// Both count from 1.
struct Position {
  int line = 1;
  int column = 1;
};

/// The first mistake ends the load. Only an exception can stop yaml-cpp's parser, so the readers use the same way out;
/// load_text turns it into an Error, and it never leaves the loader.
struct Mistake {
  Position position;
  std::string message;
};

/// Neither part may hold text from the policy, unless it went through `mention`.
[[noreturn]] void fail(Position position, std::string_view what, std::string_view fix);

/// Errs towards yes.
bool may_hold_secret(std::string_view text);

/// The name in quotes, or a note in brackets if it is not ASCII or could be a secret pasted in the wrong place.
std::string mention(std::string_view name);

/// The one of `known` that `name` is a likely misspelling of, or nothing.
std::string_view closest(std::string_view name, const std::vector<std::string_view>& known);

/// "did you mean 'X'?" if one of `known` is close to `name`, else a list of them.
std::string suggest(std::string_view name, const std::vector<std::string_view>& known);

}  // namespace penstock::policy::loader
