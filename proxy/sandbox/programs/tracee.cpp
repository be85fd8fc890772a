#include "proxy/sandbox/programs/tracee.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

namespace penstock::sandbox {
namespace {

using Arguments = std::array<std::uint64_t, 4>;

#if defined(__x86_64__)
constexpr std::uint64_t call_instruction = 0x050f;
std::uint64_t code_of(const user_regs_struct& registers) { return registers.rip; }
std::uint64_t stack_of(const user_regs_struct& registers) { return registers.rsp; }
std::uint64_t result_of(const user_regs_struct& registers) { return registers.rax; }
void load_call(user_regs_struct& registers, long number, const Arguments& arguments) {
  registers.rax = number;
  registers.rdi = arguments[0];
  registers.rsi = arguments[1];
  registers.rdx = arguments[2];
  registers.r10 = arguments[3];
}
#elif defined(__aarch64__)
constexpr std::uint64_t call_instruction = 0xd4000001;
std::uint64_t code_of(const user_regs_struct& registers) { return registers.pc; }
std::uint64_t stack_of(const user_regs_struct& registers) { return registers.sp; }
std::uint64_t result_of(const user_regs_struct& registers) { return registers.regs[0]; }
void load_call(user_regs_struct& registers, long number, const Arguments& arguments) {
  registers.regs[8] = number;
  std::ranges::copy(arguments, registers.regs);
}
#else
#error "penstock builds for x86-64 and ARM64"
#endif

constexpr int stop_at_a_call = SIGTRAP | 0x80;
constexpr std::uint64_t room_on_the_stack = 256;

/// The system call, which unlike the C library's function tells a failed read from a word of ones.
bool trace(int request, pid_t thread, std::uint64_t address = 0, std::uint64_t data = 0) {
  return ::syscall(SYS_ptrace, request, thread, address, data) == 0;
}

std::uint64_t address_of(const void* object) { return std::bit_cast<std::uint64_t>(object); }

int event_of(int status) { return status >> 16; }

}  // namespace

std::optional<Tracee> Tracee::seize(pid_t thread) {
  const bool is_ours = trace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  return is_ours ? std::optional(Tracee(thread)) : std::nullopt;
}

std::optional<int> Tracee::next_stop() {
  int status = 0;
  // Any id, since a thread that execs takes that of its process. The calling thread has no other children.
  const auto changed = static_cast<pid_t>(TEMP_FAILURE_RETRY(::waitpid(-1, &status, __WALL | __WNOTHREAD)));
  has_ended_ = changed < 0 || !WIFSTOPPED(status);
  if (has_ended_) return std::nullopt;
  id_ = changed;
  return status;
}

bool Tracee::await_exec() {
  // An exec that fails would not stop by itself.
  trace(PTRACE_INTERRUPT, id_);
  const std::optional<int> status = next_stop();
  if (!status) return false;
  if (event_of(*status) == PTRACE_EVENT_EXEC) return true;
  if (!trace(PTRACE_DETACH, id_, 0, event_of(*status) == 0 ? WSTOPSIG(*status) : 0)) next_stop();
  return false;
}

bool Tracee::step() {
  while (trace(PTRACE_SYSCALL, id_)) {
    const std::optional<int> status = next_stop();
    if (!status) return false;
    if (WSTOPSIG(*status) == stop_at_a_call) return true;
    if (event_of(*status) != 0) continue;
    if (WSTOPSIG(*status) != SIGSTOP) return false;  // All others are blocked, so this is a fault.
    was_told_to_stop_ = true;
  }
  return false;
}

bool Tracee::transfer_registers(int request, user_regs_struct& registers) const {
  iovec place{&registers, sizeof registers};
  // A 32-bit program has fewer.
  return trace(request, id_, NT_PRSTATUS, address_of(&place)) && place.iov_len == sizeof registers;
}

bool Tracee::hold() {
  constexpr std::uint64_t all_signals = ~std::uint64_t{0};
  return trace(PTRACE_GETSIGMASK, id_, sizeof blocked_signals_, address_of(&blocked_signals_)) &&
         trace(PTRACE_SETSIGMASK, id_, sizeof all_signals, address_of(&all_signals)) && step() &&
         transfer_registers(PTRACE_GETREGSET, registers_) &&
         trace(PTRACE_PEEKTEXT, id_, code_of(registers_), address_of(&first_code_)) &&
         trace(PTRACE_POKETEXT, id_, code_of(registers_), call_instruction);
}

std::int64_t Tracee::call(long number, const Arguments& arguments) {
  user_regs_struct registers = registers_;
  load_call(registers, number, arguments);
  const bool is_done = transfer_registers(PTRACE_SETREGSET, registers) && step() && step() &&
                       transfer_registers(PTRACE_GETREGSET, registers);
  return is_done ? static_cast<std::int64_t>(result_of(registers)) : -1;
}

std::uint64_t Tracee::put(std::string_view bytes) const {
  const std::uint64_t address = stack_of(registers_) - room_on_the_stack;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
    std::array<char, sizeof(std::uint64_t)> word{};
    bytes.copy(word.data(), word.size(), at);
    if (!trace(PTRACE_POKEDATA, id_, address + at, std::bit_cast<std::uint64_t>(word))) return 0;
  }
  return address;
}

bool Tracee::release() {
  if (was_told_to_stop_) ::kill(id_, SIGSTOP);
  return trace(PTRACE_POKETEXT, id_, code_of(registers_), first_code_) &&
         transfer_registers(PTRACE_SETREGSET, registers_) &&
         trace(PTRACE_SETSIGMASK, id_, sizeof blocked_signals_, address_of(&blocked_signals_)) &&
         trace(PTRACE_DETACH, id_);
}

bool Tracee::kill() {
  if (has_ended_) return false;
  ::kill(id_, SIGKILL);
  // Its parent hears of its end only after its tracer has.
  while (!has_ended_) next_stop();
  return true;
}

}  // namespace penstock::sandbox
