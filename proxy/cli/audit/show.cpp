#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "proxy/audit/read/har.hpp"
#include "proxy/audit/read/log_files.hpp"
#include "proxy/audit/read/views.hpp"
#include "proxy/cli/audit/input.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using reports::Entry;

/// Columns are measured over this many rows at a time.
constexpr std::size_t rows_in_batch = 1000;
constexpr std::size_t most_records_of_one_id = 16;
constexpr auto follow_pause = std::chrono::milliseconds(100);

bool are_of_several_replicas(const std::vector<std::string>& paths) {
  const std::vector<reports::LogFiles> logs = reports::group_into_logs(paths);
  return std::ranges::adjacent_find(logs, std::not_equal_to(), &reports::LogFiles::replica) != logs.end();
}

/// Prints records in the form that the options ask for.
class Printer {
 public:
  Printer(const Options& options, AuditInput& input) : wanted_(options.audit), json_(options.json), input_(input) {
    if (wanted_.har) text_ = reports::Har::opening(wanted_.version);
  }

  void add(const Entry& entry) {
    if (wanted_.har) {
      text_ += har_.add(entry);
    } else if (json_) {
      text_.append(reports::ascii_json(entry.line)).append("\n");
    } else if (!wanted_.id.empty()) {
      text_.append(count_ == 0 ? "" : "\n").append(reports::in_full(entry));
    } else {
      table_.add(reports::row_of(entry, wanted_.follow ? "open" : "unfinished", with_replica_));
    }
    ++count_;
    if (!text_.empty() || table_.waiting_rows() >= rows_in_batch) print();
  }

  void print() {
    if (!wanted_.har && !json_ && wanted_.id.empty()) text_ = table_.take();
    input_.clear_progress();
    fmt::print("{}", text_);
    text_.clear();
  }

  void finish() {
    if (wanted_.har) text_ += reports::Har::closing();
    print();
  }

 private:
  const AuditOptions& wanted_;
  bool json_;
  AuditInput& input_;
  bool with_replica_ = are_of_several_replicas(wanted_.files);
  reports::Table table_ = reports::table_of_records(with_replica_);
  reports::Har har_;
  std::string text_;
  std::uint64_t count_ = 0;
};

Exit show_one(const std::string& prefix, const reports::Filter& filter, AuditInput& input, Printer& printer) {
  std::string id;
  std::string rival;
  std::vector<std::string> lines;
  const Status read = reports::read_outcomes(input.logs(), [&](const Entry& entry) {
    if (!entry.id.starts_with(prefix) || !filter.passes(entry)) return;
    if (id.empty()) id = entry.id;
    if (entry.id != id) rival = entry.id;
    if (lines.size() < most_records_of_one_id) lines.emplace_back(entry.line);
  });
  input.clear_progress();
  if (!read) return fail(read.error().message);
  if (!rival.empty()) {
    return fail(printable(fmt::format("both {} and {} start with {}; give more of the id", id, rival, prefix)));
  }
  if (lines.empty()) {
    warn("no record has an id that starts with " + printable(prefix));
    return Exit::no;
  }
  reports::EntryParser parser;
  for (const std::string& line : lines) printer.add(*parser.parse(line));
  printer.finish();
  return Exit::yes;
}

}  // namespace

Exit audit_show(const Options& options) {
  const Result<AuditOptions> complete = with_default_log(options.audit);
  if (!complete) return fail(complete.error().message);
  const AuditOptions& wanted = *complete;
  const Result<reports::Filter> filter = filter_of(wanted);
  if (!filter) return fail(filter.error().message);
  AuditInput input(wanted);
  Printer printer(options, input);
  if (!wanted.id.empty()) return show_one(lower_case(wanted.id), *filter, input, printer);

  if (wanted.follow) {
    input.logs().on_idle = [&](bool should_pause) {
      printer.print();
      if (std::fflush(stdout) != 0) return false;
      if (should_pause) std::this_thread::sleep_for(follow_pause);
      return true;
    };
  }
  const bool every_record = wanted.follow || (options.json && !wanted.har);
  const Status read =
      (every_record ? reports::read_entries : reports::read_outcomes)(input.logs(), [&](const Entry& entry) {
        if (filter->passes(entry)) printer.add(entry);
      });
  input.clear_progress();
  if (!read) return fail(read.error().message);
  printer.finish();
  return Exit::yes;
}

}  // namespace penstock::cli
