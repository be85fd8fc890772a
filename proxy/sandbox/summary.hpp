#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "policy/load/amend/rule_choices.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/pipeline/refused.hpp"

namespace penstock::sandbox {

/// What the proxy has to say about a run, held back until the command has ended. Safe on any thread. Keeps the first
/// `max_entries` different refusals, failures and messages, and counts the rest.
class Summary {
 public:
  static constexpr std::size_t max_entries = 10;

  void add(const pipeline::Refused& refused);
  void add(const std::string& message);
  /// Notes where it went, whether it failed, what it pushed, what was masked in it, and what a model used.
  void add(const audit::Record& record);

  struct Setting {
    std::string audit_path;
    std::string own_tool;
    bool has_other_tools = false;
    bool flags_reach_them = false;  // --allow adds to them too.
  };
  /// Printable lines. Empty if there is nothing to say.
  std::string text(const Setting& setting, const policy::Machine& machine) const;

 private:
  /// The first of the requests that one rule would allow, or that share a destination and a reason.
  struct Entry {
    std::string method;
    std::string host;
    std::uint16_t port;
    std::string path;
    Reason reason;
    std::string message;
    std::string suggestion;
    std::string tool;
    std::string program;
    std::uint64_t count = 1;
  };

  struct Requests {
    void add(const pipeline::Refused& request);
    /// Empty if there are none. `verb` says what became of them.
    std::string text(std::string_view verb, const Setting& setting, const policy::RuleChooser& chooser) const;

    std::vector<Entry> entries;
    std::uint64_t total = 0;
    std::uint64_t left_out = 0;
  };

  static std::string remedy(const Entry& entry, const Setting& setting, const policy::RuleChooser& chooser);
  std::string hosts_line() const;

  mutable std::mutex mutex_;
  Requests refused_;
  Requests failed_;
  std::vector<std::string> messages_;
  std::map<std::string, std::uint64_t, std::less<>> hosts_;  // Those that were reached, and how often.
  std::map<std::string, std::uint64_t> pushes_;
  std::map<std::string, std::uint64_t> masks_;  // By what was masked and where it was going.
  std::map<std::string, Usage> usage_;          // By model.
  std::uint64_t telemetry_ = 0;                 // Not among the refused.
};

}  // namespace penstock::sandbox
