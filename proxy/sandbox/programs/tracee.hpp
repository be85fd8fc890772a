#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <sys/types.h>
#include <sys/user.h>

namespace penstock::sandbox {

/// A process that the calling thread traces across one exec, in order to make system calls in its name before its new
/// program has run an instruction. A process can confine only itself, and nothing of ours runs in it.
class Tracee {
 public:
  /// Unset if it cannot be traced, as when a debugger has it.
  static std::optional<Tracee> seize(pid_t thread);

  /// Call it once the exec may go ahead. False if that failed, and the process has then been let go.
  bool await_exec();
  pid_t id() const { return id_; }

  // These are for after the exec.

  /// Readies it for the next three. False if it cannot be done.
  bool hold();
  /// The call's result, which is negative if it failed.
  std::int64_t call(long number, const std::array<std::uint64_t, 4>& arguments);
  /// Copies bytes to its stack, in place of the last, and gives their address.
  std::uint64_t put(std::string_view bytes) const;
  /// Lets its program start, as if nothing had happened.
  bool release();
  /// False if it had ended already.
  bool kill();

 private:
  explicit Tracee(pid_t thread) : id_(thread) {}

  /// The wait status of its next stop. Unset if it has ended.
  std::optional<int> next_stop();
  /// To its next entry to a system call, or exit from one.
  bool step();
  bool transfer_registers(int request, user_regs_struct& registers) const;

  pid_t id_;
  bool has_ended_ = false;
  bool was_told_to_stop_ = false;
  // As the exec left them.
  user_regs_struct registers_{};
  std::uint64_t first_code_ = 0;
  std::uint64_t blocked_signals_ = 0;
};

}  // namespace penstock::sandbox
