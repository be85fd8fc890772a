#include "proxy/server/handover/relay.hpp"

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "policy/base/json.hpp"
#include "proxy/redis/grant_calls.hpp"

namespace penstock::server::handover {
namespace {

using grants::Change;
using grants::GrantPtr;
using std::chrono::microseconds;

// The table's observer runs on the thread that makes the change.
thread_local bool is_copying = false;

std::string text_of(const Message& message, std::string_view name) {
  return std::string(string_member(message, name).value_or(""));
}

std::span<const boost::json::value> list_of(const Message& message, std::string_view name) {
  const boost::json::value* member = message.if_contains(name);
  if (member == nullptr || !member->is_array()) return {};
  return {member->get_array().data(), member->get_array().size()};
}

/// Of the grant as it is now, which may be later than the change.
Message grant_message(const grants::Grant& grant, bool is_new) {
  if (grant.state == grants::State::revoked) return {{"type", "revoke"}, {"id", grant.id}};
  return {{"type", is_new ? "grant" : "update"}, {"id", grant.id}, {"record", redis::format_grant(grant)}};
}

boost::json::object as_json(const LiveRule& rule) {
  boost::json::object json{{"id", rule.id}, {"text", rule.text}, {"tool", rule.tool}, {"warning", rule.warning}};
  if (rule.grant) json["grant"] = rule.grant->id;
  if (rule.expires_at)
    json["expires_us"] = std::chrono::floor<microseconds>(rule.expires_at->time_since_epoch()).count();
  return json;
}

/// Leaves out the rules of grants that have ended.
std::vector<LiveRule> read_rules(std::span<const boost::json::value> list, const State& state) {
  std::vector<LiveRule> rules;
  for (const boost::json::value& each : list) {
    if (!each.is_object()) continue;
    const boost::json::object& json = each.get_object();
    LiveRule rule{.id = text_of(json, "id"),
                  .text = text_of(json, "text"),
                  .tool = text_of(json, "tool"),
                  .warning = text_of(json, "warning")};
    if (json.contains("grant")) {
      rule.grant = state.grants.by_id(text_of(json, "grant"));
      if (!rule.grant) continue;
    }
    if (const std::optional<std::int64_t> end = integer_member(json, "expires_us")) {
      rule.expires_at = WallTime(microseconds(*end));
      rule.deadline = state.clock.now() + (*rule.expires_at - state.clock.wall_time());
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

}  // namespace

bool Relay::note(const GrantPtr& grant, Change change, bool is_in_store) {
  if (change == Change::expire || is_in_store) return leads_;
  if (is_copying) return false;
  if (has_channels_) loop_.post([this, grant, change] { send(grant_message(*grant, change == Change::create)); });
  return true;
}

void Relay::note(const LiveRule& rule, bool is_added) {
  // Each process reads a saved rule from the file.
  if (!rule.saved_to.empty()) return;
  send({{"type", "rules"}, {is_added ? "added" : "removed", boost::json::array{as_json(rule)}}});
}

void Relay::add(Channel& channel) {
  channels_.push_back(&channel);
  has_channels_ = true;
}

void Relay::remove(Channel& channel) {
  std::erase(channels_, &channel);
  has_channels_ = !channels_.empty();
}

void Relay::send(const Message& message, const Channel* except) const {
  for (Channel* channel : channels_) {
    if (channel != except) channel->send(message);
  }
}

void Relay::send_state(Channel& channel) const {
  if (state_->grants.registry() == nullptr) {
    for (const GrantPtr& grant : state_->grants.list()) channel.send(grant_message(*grant, true));
  }
  boost::json::array rules;
  for (const LiveRule& rule : state_->rules.list()) {
    if (rule.saved_to.empty()) rules.emplace_back(as_json(rule));
  }
  channel.send({{"type", "rules"}, {"added", std::move(rules)}, {"ids_used", state_->rules.ids_used()}});
  if (state_->names == nullptr) return;
  boost::json::array names;
  for (const auto& [client, name, address] : state_->names->answers()) {
    names.emplace_back(
        boost::json::object{{"client", client.to_string()}, {"name", name.text()}, {"address", address.to_string()}});
  }
  channel.send({{"type", "names"}, {"answers", std::move(names)}});
}

bool Relay::take(const Message& message, const Channel& from) {
  const std::string type = text_of(message, "type");
  send(message, &from);
  if (type == "names") take_names(message);
  if (type == "rules") take_rules(message);
  const bool is_for_a_grant = type == "grant" || type == "update" || type == "revoke";
  if (!is_for_a_grant || state_->grants.registry() != nullptr) return true;
  is_copying = true;
  const bool is_sound = take_grant(message);
  is_copying = false;
  return is_sound;
}

bool Relay::take_grant(const Message& message) const {
  const std::string type = text_of(message, "type");
  const std::string id = text_of(message, "id");
  if (type == "revoke") {
    state_->grants.revoke(id);
    return true;
  }
  const std::shared_ptr<grants::Grant> grant =
      redis::parse_grant(id, text_of(message, "record"), state_->clock.wall_time(), state_->clock.now());
  if (!grant) {
    state_->grants.revoke(id);  // The change may have narrowed it.
    return false;
  }
  // An update that crossed a revocation must not bring the grant back.
  if (type == "grant" || state_->grants.by_id(id)) state_->grants.adopt(grant);
  return true;
}

void Relay::take_rules(const Message& message) const {
  state_->rules.copy(read_rules(list_of(message, "added"), *state_), read_rules(list_of(message, "removed"), *state_));
  state_->rules.set_ids_used(static_cast<std::uint64_t>(integer_member(message, "ids_used").value_or(0)));
}

void Relay::take_names(const Message& message) const {
  if (state_->names == nullptr) return;
  for (const boost::json::value& each : list_of(message, "answers")) {
    if (!each.is_object()) continue;
    const std::optional<IpAddress> client = IpAddress::parse(text_of(each.get_object(), "client"));
    const Result<Host> name = Host::parse(text_of(each.get_object(), "name"));
    const std::optional<IpAddress> address = IpAddress::parse(text_of(each.get_object(), "address"));
    if (client && name && address) state_->names->adopt({*client, *name, *address});
  }
}

void Relay::drop_grants() {
  if (state_->grants.registry() != nullptr) return;
  is_copying = true;
  for (const GrantPtr& grant : state_->grants.list()) {
    state_->grants.revoke(grant->id);
    send(grant_message(*grant, false));
  }
  is_copying = false;
}

}  // namespace penstock::server::handover
