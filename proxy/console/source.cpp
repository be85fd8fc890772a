#include "proxy/console/source.hpp"

#include <fmt/format.h>

#include "policy/base/formats.hpp"
#include "policy/base/text.hpp"
#include "proxy/console/record_feed.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::console {
namespace {

using namespace std::chrono_literals;

constexpr Duration follow_interval = 100ms;
constexpr Duration poll_interval = 300ms;
constexpr int polls_for_each_refresh = 4;
constexpr Duration time_for_a_page = 100ms;
constexpr std::size_t max_page_size = std::size_t{4} << 20U;
constexpr std::size_t shown_sandboxes = 200;
constexpr std::size_t sandboxes_with_limits = 50;
/// The refusals of a run that has ended are still of use for a while, to write rules by.
constexpr Duration life_of_an_old_refusal = 10min;

}  // namespace

Source::Source(const sandbox::RunInfo& run, policy::Admin api)
    : id_("run-" + run.id),
      name_(fmt::format("{} ({})", run.program.substr(run.program.rfind('/') + 1), run.id)),
      run_(run),
      shares_its_log_(!run.has_own_log()),
      log_(LogFile::open(run.log)),
      link_(std::move(api)) {
  Activity& activity = activities_[sandbox_for("", "")];
  activity.tool = run.tool;
  activity.grant = run.grant;
  tasks_.add(follow());
  tasks_.add(poll());
}

Source::Source(const policy::Admin& serve)
    : id_("serve"), name_("penstock serve"), log_(LogFile::in_memory()), link_(serve) {
  tasks_.add(follow());
  tasks_.add(poll());
  tasks_.add(fetch_records());
  tasks_.add(poll_other_replicas());
}

Source::Source(std::string id, const std::string& path, LogFile file)
    : id_(std::move(id)), name_(as_json_text(path)), log_(std::move(file)) {
  tasks_.add(follow());
}

std::string Source::sandbox_for(std::string_view tool, std::string_view grant) const {
  if (run_) return id_;
  return grant.empty() ? fmt::format("{}/tool/{}", id_, tool) : fmt::format("{}/grant/{}", id_, grant);
}

std::optional<Source::Owner> Source::owner_of(std::string_view sandbox) const {
  const auto found = activities_.items.find(sandbox);
  if (found == activities_.items.end()) return std::nullopt;
  return Owner{found->second.tool, found->second.grant};
}

void Source::take(std::string_view line) {
  if (shares_its_log_ && line.find(run_->grant) == std::string_view::npos) return;
  const std::optional<reports::Entry> entry = parser_.parse(line);
  if (!entry || !is_its_own(*entry)) return;
  if (entry->event == "rule" || entry->event == "reload") refusals_.note_change_of_rules();
  if (entry->tool.empty() && !entry->is_exchange()) return;

  constexpr std::size_t size_to_the_second = 19;
  if (const std::string_view second = entry->time.substr(0, size_to_the_second); second != last_second_.first) {
    last_second_ = {std::string(second), parse_iso_time(entry->time).value_or(last_second_.second)};
  }
  const std::string sandbox = sandbox_for(entry->tool, entry->grant);
  activities_[sandbox].add(*entry, last_second_.second);
  if (entry->decision == "deny") refusals_.add(*entry, sandbox, last_second_.second);
}

net::Task<> Source::follow() {
  const std::function<void(std::string_view)> visit = [this](std::string_view line) { take(line); };
  while (log_) {
    co_await net::Loop::current().yield();
    if (!log_->read_on(visit)) co_await net::sleep_for(follow_interval);
  }
}

net::Task<> Source::fetch_records() {
  RecordFeed feed(*link_);
  for (int round = 0; log_; round = (round + 1) % polls_for_each_refresh) {
    if (round == 0) co_await link_->refresh_replicas();
    feed.ask();
    co_await net::sleep_for(follow_interval);
    log_->append(feed.take());
  }
}

net::Task<> Source::poll_other_replicas() {
  for (;;) {
    co_await link_->refresh_rules_elsewhere();
    co_await net::sleep_for(polls_for_each_refresh * poll_interval);
  }
}

net::Task<> Source::refresh_after_change() {
  co_await link_->refresh_rules_elsewhere();
  co_await refresh();
}

net::Task<> Source::poll() {
  for (int round = 0; link() != nullptr; round = (round + 1) % polls_for_each_refresh) {
    net::Task<> refreshing = round == 0 ? refresh() : link_->refresh_inbox();
    co_await refreshing;
    for (bool has_lifted = link_->answers(); has_lifted;) has_lifted = co_await refresh_choices();
    co_await net::sleep_for(poll_interval);
  }
}

net::Task<> Source::refresh() {
  co_await link_->refresh_inbox();
  std::vector<std::string> ids;
  for (const auto* item : activities_.top(sandboxes_with_limits)) {
    ids.push_back(item->second.grant.empty() ? item->second.tool : item->second.grant);
  }
  net::Task<> refreshing = link_->refresh_sandboxes(std::move(ids));
  co_await refreshing;
  if (!link_->grants || run_) co_return;
  // Those that are older than the records at hand.
  for (const auto& [id, grant] : *link_->grants) {
    if (activities_.items.size() >= shown_sandboxes) break;
    Activity& activity = activities_[sandbox_for("", id)];
    activity.tool = string_member(grant, "tool").value_or("");
    activity.grant = id;
    if (const boost::json::object* labels = object_member(grant, "labels")) activity.labels = *labels;
  }
}

net::Task<bool> Source::refresh_choices() {
  bool has_lifted = false;
  std::vector<std::pair<std::string, std::string>> asked;
  for (auto& [key, group] : refusals_.groups.items) {
    if (!group.may_have_choices() || !std::exchange(group.is_stale, false)) continue;
    asked.emplace_back(key, to_json({{"tool", group.tool},
                                     {"grant", group.grant},
                                     {"method", group.is_raw ? "" : group.requests.front().method},
                                     {"url", group.requests.front().url}}));
  }
  for (const auto& [key, body] : asked) {
    net::Task<Result<std::string>> calling = link_->call("POST", "/v1/choices", body);
    const Result<std::string> reply = co_await calling;
    const auto group = refusals_.groups.items.find(key);
    if (group == refusals_.groups.items.end()) continue;
    Refusal& refusal = group->second;
    refusal.is_stale = refusal.is_stale || (!reply && reply.error().status == 0);
    boost::json::object found = parse_json_object(reply ? *reply : "").value_or(boost::json::object());
    const bool had_choices = refusal.choices && !refusal.choices->empty();
    if (found["allowed"] == true && (refusal.lacked_a_rule() || had_choices)) {
      refusals_.note_lifted(key);
      has_lifted = true;
    } else if (const boost::json::array* choices = found["choices"].if_array()) {
      refusal.choices = *choices;
    }
  }
  co_return has_lifted;
}

bool Source::is_live(const Activity& activity) const {
  if (link() == nullptr || activity.tool.empty() || (!run_ && !link_->answers())) return false;
  return activity.grant.empty() || !link_->grants || link_->grants->contains(activity.grant);
}

boost::json::object Source::describe(const std::string& sandbox, const Activity& activity,
                                     const boost::json::array& added) const {
  const bool lives = is_live(activity);
  const std::string_view state = lives ? "live" : !link_ ? "logged" : run_ && run_->is_live ? "cut" : "ended";
  boost::json::object json{{"id", sandbox},
                           {"source", id_},
                           {"kind", run_                     ? "run"
                                    : activity.grant.empty() ? "tool"
                                                             : "grant"},
                           {"tool", activity.tool.empty() ? "unknown clients" : activity.tool},
                           {"labels", activity.labels},
                           {"state", state},
                           {"can_cut", lives && !activity.grant.empty()}};
  if (!activity.grant.empty()) json["grant"] = activity.grant;
  if (run_) json.insert({{"run", run_->id}, {"program", run_->program}, {"directory", run_->directory}});
  activity.describe(json, lives ? std::optional(system_clock().wall_time()) : std::nullopt);

  boost::json::array limits, rules;
  if (lives) {
    const auto known = link_->limits.find(activity.grant.empty() ? activity.tool : activity.grant);
    if (known != link_->limits.end()) limits = known->second;
    for (const boost::json::value& rule : added) {
      if (sandbox_for(text_in(rule, "tool"), text_in(rule, "grant")) == sandbox) rules.push_back(rule);
    }
  }
  json.insert({{"limits", limits}, {"rules", rules}});
  return json;
}

void Source::describe(State& state, const policy::RuleChooser& chooser) {
  const ProxyLink* live = link();
  boost::json::object source{{"id", id_},
                             {"kind", run_    ? "run"
                                      : link_ ? "serve"
                                              : "file"},
                             {"name", name_},
                             {"live", live != nullptr && (run_ || live->answers())},
                             {"progress", log_ ? log_->progress() : 1}};
  // A run's socket closes a moment before the run has ended.
  if (live != nullptr && !run_ && !live->error.empty()) source["error"] = as_json_text(live->error);
  if (live != nullptr && live->lacks_its_store) source["error"] = "its store is down, so other replicas are left out";
  if (live != nullptr && !log_) source["error"] = as_json_text(log_.error().message);
  state.sources.push_back(std::move(source));

  for (boost::json::value replica : live != nullptr ? live->replicas : boost::json::array()) {
    const std::string instance(text_in(replica, "instance"));
    replica.get_object().insert({{"id", instance}, {"source", id_}});
    state.replicas.push_back(std::move(replica));
  }
  const boost::json::array added = live != nullptr ? live->rules() : boost::json::array();
  for (const auto* item : activities_.top(shown_sandboxes))
    state.sandboxes.push_back(describe(item->first, item->second, added));
  for (boost::json::value held : live != nullptr ? live->waiting : boost::json::array()) {
    held.get_object()["sandbox"] = sandbox_for(text_in(held, "tool"), text_in(held, "grant"));
    state.waiting.push_back(std::move(held));
  }
  for (auto& [key, group] : refusals_.groups.items) {
    const auto owner = activities_.items.find(group.sandbox);
    const bool can_allow = owner != activities_.items.end() && is_live(owner->second);
    if (link_ && !can_allow && system_clock().wall_time() - group.last > life_of_an_old_refusal) continue;
    if (!group.choices && live == nullptr) group.choose_offline(chooser);
    boost::json::object json = group.json();
    json.insert(
        {{"id", fmt::format("{}/{}", id_, group.number)}, {"sandbox", group.sandbox}, {"can_allow", can_allow}});
    state.refusals.push_back(std::move(json));
  }
}

std::string Source::records(const RecordFilter& filter, std::uint64_t after, std::optional<std::uint64_t> before,
                            std::size_t limit) {
  const Instant deadline = system_clock().now() + time_for_a_page;
  std::string found;
  const auto visit = [&](std::string_view line) {
    const std::optional<reports::Entry> entry = parser_.parse(line);
    if (entry && is_its_own(*entry) && filter.passes(*entry)) {
      found.append(found.empty() ? "" : ",").append(line);
      --limit;
    }
    return limit > 0 && found.size() < max_page_size && system_clock().now() < deadline;
  };
  const LogFile::Stretch stretch = log_ ? log_->read_back(after, before, visit) : LogFile::Stretch{};
  return fmt::format(R"({{"records":[{}],"newest":{},"oldest":{},"more":{}}})", found, stretch.newest, stretch.oldest,
                     stretch.has_more);
}

}  // namespace penstock::console
