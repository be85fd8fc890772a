#pragma once

#include <csignal>
#include <initializer_list>

namespace penstock::sandbox {

/// Whether SIGCHLD was ignored when penstock started. The command inherits that.
inline bool inherited_ignoring_children = false;

/// Call it first in `main`: a process that ignores SIGCHLD cannot learn how its helper programs ended.
inline void note_inherited_signals() { inherited_ignoring_children = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN; }

inline sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

/// Those that are meant for the command when they are sent to penstock.
inline sigset_t relayed_signals() {
  return signal_set(
      {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT});
}

/// Takes a blocked signal, if it is waiting.
inline bool take_pending(int signal) {
  const sigset_t set = signal_set({signal});
  const timespec no_time{};
  return ::sigtimedwait(&set, nullptr, &no_time) == signal;
}

}  // namespace penstock::sandbox
