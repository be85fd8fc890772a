#pragma once

#include <csignal>
#include <initializer_list>

namespace penstock::sandbox {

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
