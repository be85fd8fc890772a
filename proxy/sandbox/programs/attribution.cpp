#include "proxy/sandbox/programs/attribution.hpp"

#include <array>
#include <cerrno>
#include <deque>
#include <future>

#include <boost/asio/post.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/privileges.hpp"
#include "proxy/sandbox/programs/labels.hpp"
#include "proxy/sandbox/programs/landlock.hpp"

namespace penstock::sandbox {
namespace {

constexpr const char* mark_setting = "/proc/sys/net/ipv4/tcp_fwmark_accept";
constexpr std::size_t max_marks = 16384;

// From Linux 6.6: a caller and its answerer take turns on one processor, which is quicker than waking another.
constexpr unsigned long set_listener_flags = SECCOMP_IOW(4, __u64);
constexpr unsigned long take_turns = 1;

/// From Linux 6.12, a thread that asks for short turns runs sooner after it is woken.
void ask_for_short_turns() {
  const struct {
    std::uint32_t size = 48, policy = static_cast<std::uint32_t>(::sched_getscheduler(0));
    std::uint64_t flags = 0;
    std::int32_t nice = ::getpriority(PRIO_PROCESS, 0), priority = 0;
    std::uint64_t turn_in_nanoseconds = 100'000, deadline = 0, period = 0;
  } attributes;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

std::string name_of(const seccomp_data& call) {
  const std::unique_ptr<char, decltype(&std::free)> name(seccomp_syscall_resolve_num_arch(call.arch, call.nr),
                                                         std::free);
  return name ? name.get() : "";
}

/// The /proc directory of the process into which a call reaches.
std::string target_of(const seccomp_data& call, std::string_view name, const Caller& caller) {
  const auto number = static_cast<int>(call.args[name == "ptrace" ? 1 : 0]);
  // The caller's own /proc has the ids that it knows.
  if (name != "pidfd_getfd") return fmt::format("{}/root/proc/{}", caller.directory(), number);
  return fmt::format("/proc/{}",
                     number_in(fmt::format("{}/fdinfo/{}", caller.directory(), number), "\nPid:").value_or(0));
}

}  // namespace

Status check_tools_can_be_kept_apart() {
  const auto lacks = [](std::string_view what) {
    return Error{Reason::bad_configuration, fmt::format("`match.program` needs {}", what)};
  };
  if (!has_domains()) return lacks("Landlock, as Linux 5.19 and later have it");
  if (::access(mark_setting, W_OK) != 0 && errno != EACCES) return lacks("a /proc/sys that is not read-only");
  const Result<std::string> scope = read_file("/proc/sys/kernel/yama/ptrace_scope", 64);
  if (scope && trim(*scope) == "3") return lacks("ptrace, which kernel.yama.ptrace_scope forbids here");
  // A filter is a thread's own, so one that ends can try it.
  const auto can_listen = [] {
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && report_calls(false).has_value();
  };
  if (std::async(std::launch::async, can_listen).get()) return {};
  return lacks("a seccomp listener, and the sandbox around penstock has the only one");
}

Status pass_marks_on() {
  const Descriptor file(::open(mark_setting, O_WRONLY | O_CLOEXEC));
  return file && write_all(file, "1") ? Status() : file_error("write", mark_setting);
}

Attribution::~Attribution() {
  if (!thread_.joinable()) return;
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
  tracers_.reset();
}

void Attribution::start(Descriptor calls) {
  stop_ = Descriptor(::eventfd(0, EFD_CLOEXEC));
  if (!stop_) return;  // With no listener, the calls fail.
  calls_ = std::move(calls);
  ::ioctl(calls_.get(), set_listener_flags, take_turns);
  if (has_tools()) tracers_.emplace(2);
  thread_ = std::thread(&Attribution::serve, this);
}

// Until a call has been received, a signal can make it fail with EINTR. So all are received before any is answered.
void Attribution::serve() {
  ask_for_short_turns();
  std::array<pollfd, 2> events{{{calls_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  std::deque<seccomp_notif> received;
  while (events[1].revents == 0 && (events[0].revents & POLLHUP) == 0) {
    if (::poll(events.data(), events.size(), received.empty() ? -1 : 0) > 0 && (events[0].revents & POLLIN) != 0) {
      if (seccomp_notif call{}; ::ioctl(calls_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) received.push_back(call);
    } else if (!received.empty()) {
      answer(received.front());
      received.pop_front();
    }
  }
}

void Attribution::reply(const seccomp_notif& call, int error) const {
  const std::uint32_t flags = error == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0;
  seccomp_notif_resp response{.id = call.id, .error = -error, .flags = flags};
  ::ioctl(calls_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

// If so, all that was read by its id was read of the caller, and not of a later process with that id.
bool Attribution::still_waits(const seccomp_notif& call) const {
  return ::ioctl(calls_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0;
}

void Attribution::answer(const seccomp_notif& call) {
  const Caller caller(static_cast<pid_t>(call.pid));
  const std::optional<std::size_t> tool = has_tools() ? label_of(static_cast<pid_t>(call.pid)) : own_tool;
  if (!tool || *tool >= programs_.tool_names().size()) return reply(call, EPERM);
  const std::string name = name_of(call.data);
  if (name == "connect") {
    mark_socket(call, caller, *tool);
  } else if (name.starts_with("execve")) {
    if (const ProgramTable::Entry* entry = entry_for(call, name == "execveat", caller, *tool))
      return boost::asio::post(*tracers_, [this, call, entry] { enter(call, *entry); });
  } else if (name != "socketcall") {
    // Landlock keeps a process from those that started it. This keeps it from those that it started.
    if (label_at(target_of(call.data, name, caller)).value_or(*tool) != *tool) return reply(call, EPERM);
  }
  reply(call, 0);
}

void Attribution::mark_socket(const seccomp_notif& call, const Caller& caller, std::size_t tool) {
  const Descriptor socket = caller.copy_of(static_cast<int>(call.data.args[0]));
  int protocol = 0;
  socklen_t size = sizeof protocol;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP) return;
  const std::uint32_t mark = mark_for(tool, caller.program_name());
  if (still_waits(call)) ::setsockopt(socket.get(), SOL_SOCKET, SO_MARK, &mark, sizeof mark);
}

std::uint32_t Attribution::mark_for(std::size_t tool, std::string name) {
  if (marks_.size() >= max_marks && !marks_.contains({tool, name})) name = "(other)";
  const auto [found, is_new] = marks_.try_emplace({tool, name}, marks_.size() + 1);
  const std::scoped_lock lock(mutex_);
  if (is_new) marked_.push_back({programs_.tool_names()[tool], std::move(name)});
  return found->second;
}

std::optional<pipeline::Program> Attribution::program_of(int accepted_socket) const {
  std::uint32_t mark = 0;
  socklen_t size = sizeof mark;
  ::getsockopt(accepted_socket, SOL_SOCKET, SO_MARK, &mark, &size);
  const std::scoped_lock lock(mutex_);
  return mark != 0 && mark <= marked_.size() ? std::optional(marked_[mark - 1]) : std::nullopt;
}

// The caller could change the path once it has been read. That gains it nothing: it may start the program anyway, and
// have that run whatever it likes.
const ProgramTable::Entry* Attribution::entry_for(const seccomp_notif& call, bool has_base, const Caller& caller,
                                                  std::size_t tool) {
  if (!programs_.has_way_out_of(tool)) return nullptr;
  const auto* arguments = &call.data.args[has_base ? 1 : 0];
  const std::string path = caller.text_at(arguments[0]);
  const int base = has_base ? static_cast<int>(call.data.args[0]) : AT_FDCWD;
  if (const auto* entry = entry_at(base, path, caller, tool)) return entry;
  if (!is_interpreter(last_name_in(path))) return nullptr;
  constexpr std::uint64_t max_flags = 16;
  for (std::uint64_t place = 1; place <= max_flags; ++place) {
    const std::string word = caller.text_at(caller.pointer_at(arguments[1] + place * sizeof(std::uint64_t)));
    if (!word.starts_with('-')) return entry_at(AT_FDCWD, word, caller, tool);
  }
  return nullptr;
}

const ProgramTable::Entry* Attribution::entry_at(int base, const std::string& path, const Caller& caller,
                                                 std::size_t tool) {
  const std::optional<struct stat> file = caller.file_at(base, path);
  if (!file) return nullptr;
  if (const auto* entry = programs_.find(tool, *file, last_name_in(path))) return entry;
  const auto* changed = programs_.find_changed(tool, *file, last_name_in(path), caller);
  if (changed == nullptr || changed->only_narrows) return changed;
  note(fmt::format("{} ran as tool '{}' and not '{}', since a sandbox has changed that file", printable(changed->path),
                   programs_.tool_names()[tool], programs_.tool_names()[changed->tool]));
  return nullptr;
}

void Attribution::enter(const seccomp_notif& call, const ProgramTable::Entry& entry) {
  const auto tell = [&](std::string_view why) {
    note(fmt::format("{} could not start as tool '{}', since {}", printable(entry.name),
                     programs_.tool_names()[entry.tool], why));
  };
  std::optional<Tracee> process = still_waits(call) ? Tracee::seize(static_cast<pid_t>(call.pid)) : std::nullopt;
  if (!process && still_waits(call)) tell("a debugger or tracer had it");
  reply(call, process ? 0 : EPERM);
  if (!process || !process->await_exec()) return;
  if (process->hold() && start_domain(*process) && set_label(process->id(), entry.tool) && process->release()) return;
  if (process->kill()) tell("it is 32-bit, had no free descriptor, or was in a sandbox that forbids Landlock");
}

void Attribution::note(std::string notice) {
  const std::scoped_lock lock(mutex_);
  notices_.insert(std::move(notice));
}

std::set<std::string> Attribution::notices() const {
  const std::scoped_lock lock(mutex_);
  return notices_;
}

}  // namespace penstock::sandbox
