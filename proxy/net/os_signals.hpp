#pragma once

#include <functional>
#include <span>

#include "proxy/net/task.hpp"

namespace penstock::net {

/// Blocks or unblocks signals for this thread, and for the threads that it then starts.
void set_blocked(std::span<const int> signals, bool blocked);

/// Unblocks the signals on this thread and hands over each that arrives. When it is cancelled they are blocked again.
/// Throws if descriptors have run out, so do not call it from a task.
Task<> receive_signals(std::span<const int> signals, std::function<void(int)> take);

}  // namespace penstock::net
