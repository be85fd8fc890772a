#include "proxy/console/activity.hpp"

namespace penstock::console {
namespace {

constexpr std::size_t shown_hosts = 8;
constexpr std::size_t max_host_size = 256;

}  // namespace

void Activity::Sums::operator+=(const Sums& more) {
  requests += more.requests;
  refused += more.refused;
  bytes += more.bytes;
  tokens += more.tokens;
}

Activity::Sums& Activity::Series::at(WallTime time) {
  if (used == 0) start = std::chrono::floor<std::chrono::seconds>(time);
  const auto index = [&] { return static_cast<std::size_t>((std::max(time, start) - start) / step); };
  for (; index() >= buckets.size(); step *= 2) {
    for (std::size_t from = 0; from < buckets.size(); ++from) {
      const Sums moved = std::exchange(buckets[from], {});
      buckets[from / 2] += moved;
    }
    used = (used + 1) / 2;
  }
  used = std::max(used, index() + 1);
  return buckets[index()];
}

void Activity::add(const reports::Entry& entry, WallTime time) {
  if (tool.empty()) {
    tool = entry.tool;
    grant = entry.grant;
    if (const boost::json::object* given = object_member(*entry.members, "labels")) labels = *given;
  }
  last_ = std::max(last_, time);
  if (!entry.is_exchange() || entry.is_begin()) return;
  Sums sums{entry.count, entry.decision == "deny" ? entry.count : 0, entry.bytes_up + entry.bytes_down};
  if (const boost::json::object* usage = object_member(*entry.members, "usage")) {
    for (const std::string_view kind : {"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"}) {
      sums.tokens += static_cast<std::uint64_t>(std::max<std::int64_t>(integer_member(*usage, kind).value_or(0), 0));
    }
    const boost::json::value* cost = usage->if_contains("cost");
    if (cost != nullptr && cost->is_number()) cost_ += std::clamp(cost->to_number<double>(), 0.0, 1e12);
  }
  totals_ += sums;
  bytes_up_ += entry.bytes_up;
  series_.at(time) += sums;
  if (!entry.host.empty() && entry.host.size() <= max_host_size) hosts_[entry.host] += sums;
}

void Activity::describe(boost::json::object& sandbox, std::optional<WallTime> now) const {
  sandbox["totals"] = {{"requests", totals_.requests}, {"refused", totals_.refused},
                       {"bytes_up", bytes_up_},        {"bytes_down", totals_.bytes - bytes_up_},
                       {"tokens", totals_.tokens},     {"cost", cost_}};
  Series series = series_;
  if (now) series.at(*now);
  const auto start = std::chrono::floor<std::chrono::milliseconds>(series.start.time_since_epoch());
  boost::json::object chart{{"start", start.count()}, {"step", series.step.count()}};
  for (const auto& [name, sum] : {std::pair("requests", &Sums::requests),
                                  {"refused", &Sums::refused},
                                  {"bytes", &Sums::bytes},
                                  {"tokens", &Sums::tokens}}) {
    boost::json::array& values = chart[name].emplace_array();
    for (std::size_t index = 0; index < series.used; ++index) values.emplace_back(series.buckets[index].*sum);
  }
  sandbox["series"] = std::move(chart);
  boost::json::array& hosts = sandbox["hosts"].emplace_array();
  for (const auto* host : hosts_.top(shown_hosts)) {
    hosts.push_back({{"host", host->first}, {"requests", host->second.requests}, {"bytes", host->second.bytes}});
  }
}

}  // namespace penstock::console
