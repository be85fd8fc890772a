#include "proxy/audit/write/metrics.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::audit {
namespace {

constexpr std::array bucket_bounds{0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0};
constexpr std::array<std::string_view, 3> actions{"mask", "block", "log"};
constexpr std::array<std::string_view, 4> token_kinds{"input", "output", "cache_read", "cache_write"};
// In both, slot 0 stands for none.
constexpr std::size_t decision_slots = static_cast<std::size_t>(Decision::would_deny) + 2;
constexpr std::size_t reason_slots = static_cast<std::size_t>(Reason::bad_configuration) + 2;

/// It has one writer, so adding needs no locked instruction.
class Counter {
 public:
  void add(std::uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

template <std::size_t Size>
void add_each(std::array<Counter, Size>& sum, const std::array<Counter, Size>& part) {
  for (std::size_t slot = 0; slot < Size; ++slot) sum[slot].add(part[slot].get());
}

struct OfTool {
  std::array<Counter, decision_slots * reason_slots> requests;
  std::array<Counter, bucket_bounds.size() + 1> durations;
  std::array<Counter, token_kinds.size()> tokens;
  Counter microseconds, bytes_up, bytes_down, spend;
};
using OfDetector = std::array<Counter, actions.size()>;

template <class Row>
using Table = std::map<std::string, Row, std::less<>>;

template <class Enum>
std::size_t slot_of(const std::optional<Enum>& value) {
  return value ? static_cast<std::size_t>(*value) + 1 : 0;
}

template <class Row>
Row& row_of(Table<Row>& table, std::string_view name, std::mutex& mutex) {
  auto found = table.find(name);
  if (found == table.end() && table.size() >= Tally::max_names) found = table.find(name = "(other)");
  if (found != table.end()) return found->second;
  const std::lock_guard lock(mutex);
  return table[std::string(name)];
}

/// For printable ASCII, JSON's escapes are Prometheus's.
std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + '=';
  append_json_string(text, printable(value));
  return text;
}

void append_requests(std::string& out, const Table<OfTool>& tools) {
  append_family(out, "requests_total", "counter", "Requests and tunnels that have ended.");
  for (const auto& [tool, row] : tools) {
    for (std::size_t slot = 0; slot < row.requests.size(); ++slot) {
      if (row.requests[slot].get() == 0) continue;
      const std::size_t decision = slot / reason_slots, reason = slot % reason_slots;
      const std::string labels = fmt::format(R"({},decision="{}",reason="{}")", label("tool", tool),
                                             decision == 0 ? "" : name_of(static_cast<Decision>(decision - 1)),
                                             reason == 0 ? "" : code_of(static_cast<Reason>(reason - 1)));
      append_sample(out, "requests_total", labels, row.requests[slot].get());
    }
  }
}

void append_durations(std::string& out, const Table<OfTool>& tools) {
  append_family(out, "request_duration_seconds", "histogram", "From a request's head to the end of its response.");
  for (const auto& [tool, row] : tools) {
    const std::string whose = label("tool", tool);
    std::uint64_t count = 0;
    for (std::size_t slot = 0; slot < row.durations.size(); ++slot) {
      count += row.durations[slot].get();
      const std::string bound = slot < bucket_bounds.size() ? fmt::format("{}", bucket_bounds[slot]) : "+Inf";
      append_sample(out, "request_duration_seconds_bucket", whose + ',' + label("le", bound), count);
    }
    const double seconds = static_cast<double>(row.microseconds.get()) / 1e6;
    out += fmt::format("penstock_request_duration_seconds_sum{{{}}} {}\n", whose, seconds);
    append_sample(out, "request_duration_seconds_count", whose, count);
  }
}

void append_bytes(std::string& out, const Table<OfTool>& tools) {
  append_family(out, "transferred_bytes_total", "counter", "Bytes of requests and tunnels that have ended.");
  for (const auto& [tool, row] : tools) {
    append_sample(out, "transferred_bytes_total", label("tool", tool) + R"(,direction="up")", row.bytes_up.get());
    append_sample(out, "transferred_bytes_total", label("tool", tool) + R"(,direction="down")", row.bytes_down.get());
  }
}

void append_usage(std::string& out, const Table<OfTool>& tools) {
  append_family(out, "model_tokens_total", "counter", "Tokens that calls to models have used.");
  for (const auto& [tool, row] : tools) {
    for (std::size_t slot = 0; slot < row.tokens.size(); ++slot) {
      append_sample(out, "model_tokens_total", label("tool", tool) + ',' + label("kind", token_kinds[slot]),
                    row.tokens[slot].get());
    }
  }
  append_family(out, "model_spend_total", "counter", "What those calls have cost, at the policy's prices.");
  for (const auto& [tool, row] : tools) {
    out += fmt::format("penstock_model_spend_total{{{}}} {}\n", label("tool", tool), format_money(row.spend.get()));
  }
}

void append_findings(std::string& out, const Table<OfDetector>& detectors) {
  append_family(out, "findings_total", "counter", "Findings of secrets in traffic.");
  for (const auto& [detector, row] : detectors) {
    for (std::size_t slot = 0; slot < row.size(); ++slot) {
      const std::string labels = label("detector", detector) + ',' + label("action", actions[slot]);
      if (row[slot].get() != 0) append_sample(out, "findings_total", labels, row[slot].get());
    }
  }
}

}  // namespace

struct Tally::Tables {
  std::mutex mutex;  // Held by the worker to add a row, and by others to read.
  Table<OfTool> tools;
  Table<OfDetector> detectors;
};

Tally::Tally() : tables_(std::make_unique<Tables>()) {}

Tally::~Tally() = default;

void Tally::count(const Record& record) {
  OfTool& row = row_of(tables_->tools, record.tool, tables_->mutex);
  row.requests[slot_of(record.decision) * reason_slots + slot_of(record.reason)].add(1);
  row.bytes_up.add(record.bytes_up.value_or(0));
  row.bytes_down.add(record.bytes_down.value_or(0));
  if (const Usage* usage = record.usage) {
    const std::array counts{usage->input, usage->output, usage->cache_read, usage->cache_write};
    for (std::size_t slot = 0; slot < counts.size(); ++slot) row.tokens[slot].add(counts[slot]);
    row.spend.add(usage->cost.value_or(0));
  }
  if (record.event == Event::request && record.duration) {
    const double seconds = std::chrono::duration<double>(*record.duration).count();
    row.durations[std::ranges::lower_bound(bucket_bounds, seconds) - bucket_bounds.begin()].add(1);
    row.microseconds.add(std::chrono::floor<std::chrono::microseconds>(*record.duration).count());
  }
  for (const Finding& finding : record.findings) {
    const auto slot = static_cast<std::size_t>(std::ranges::find(actions, finding.action) - actions.begin());
    if (slot < actions.size()) row_of(tables_->detectors, finding.detector, tables_->mutex)[slot].add(1);
  }
}

void Tally::append_sum(std::string& out, std::span<const Tally* const> tallies) {
  Tables sum;
  for (const Tally* tally : tallies) {
    const std::lock_guard lock(tally->tables_->mutex);
    for (const auto& [tool, part] : tally->tables_->tools) {
      OfTool& row = sum.tools[tool];
      add_each(row.requests, part.requests);
      add_each(row.durations, part.durations);
      add_each(row.tokens, part.tokens);
      row.spend.add(part.spend.get());
      row.microseconds.add(part.microseconds.get());
      row.bytes_up.add(part.bytes_up.get());
      row.bytes_down.add(part.bytes_down.get());
    }
    for (const auto& [detector, part] : tally->tables_->detectors) add_each(sum.detectors[detector], part);
  }
  append_requests(out, sum.tools);
  append_durations(out, sum.tools);
  append_bytes(out, sum.tools);
  append_usage(out, sum.tools);
  append_findings(out, sum.detectors);
}

void append_family(std::string& out, std::string_view name, std::string_view type, std::string_view help) {
  out += fmt::format("# HELP penstock_{0} {2}\n# TYPE penstock_{0} {1}\n", name, type, help);
}

void append_sample(std::string& out, std::string_view name, std::string_view labels, std::uint64_t value) {
  out += labels.empty() ? fmt::format("penstock_{} {}\n", name, value)
                        : fmt::format("penstock_{}{{{}}} {}\n", name, labels, value);
}

}  // namespace penstock::audit
