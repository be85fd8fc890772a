#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/thread_pool.hpp>
#include <linux/seccomp.h>

#include "proxy/pipeline/arrival.hpp"
#include "proxy/sandbox/programs/caller.hpp"
#include "proxy/sandbox/programs/program_table.hpp"

namespace penstock::sandbox {

/// Fails, with the cause, if this machine cannot keep a run's tools apart.
Status check_tools_can_be_kept_apart();

/// Makes an accepted socket of the calling process's network namespace take the mark of its client's.
Status pass_marks_on();

/// Knows which tool and program made each connection of a sandbox. Its thread answers the calls that `report_calls`
/// holds up. At an exec of a listed program it gives the process that tool's label and a Landlock domain. At a connect
/// it marks the socket, which takes a capability that nothing in the sandbox has.
class Attribution {
 public:
  explicit Attribution(ProgramTable programs) : programs_(std::move(programs)) {}
  Attribution(const Attribution&) = delete;
  /// The sandbox must have ended.
  ~Attribution();

  bool has_tools() const { return programs_.tool_names().size() > 1; }
  void start(Descriptor calls);

  // These two are safe on any thread.
  std::optional<pipeline::Program> program_of(int accepted_socket) const;
  /// What the user should hear of.
  std::set<std::string> notices() const;

 private:
  void serve();
  void answer(const seccomp_notif& call);
  /// 0 lets the call go ahead.
  void reply(const seccomp_notif& call, int error) const;
  bool still_waits(const seccomp_notif& call) const;

  void mark_socket(const seccomp_notif& call, const Caller& caller, std::size_t tool);
  std::uint32_t mark_for(std::size_t tool, std::string name);
  const ProgramTable::Entry* entry_for(const seccomp_notif& call, bool has_base, const Caller& caller,
                                       std::size_t tool);
  const ProgramTable::Entry* entry_at(int base, const std::string& path, const Caller& caller, std::size_t tool);
  void enter(const seccomp_notif& call, const ProgramTable::Entry& entry);
  void note(std::string notice);

  const ProgramTable programs_;
  Descriptor calls_;
  Descriptor stop_;
  std::thread thread_;
  std::optional<boost::asio::thread_pool> tracers_;  // Loading a program takes too long for other calls to wait.
  std::map<std::pair<std::size_t, std::string>, std::uint32_t> marks_;
  mutable std::mutex mutex_;               // Guards the next two.
  std::vector<pipeline::Program> marked_;  // By mark, from 1.
  std::set<std::string> notices_;
};

}  // namespace penstock::sandbox
