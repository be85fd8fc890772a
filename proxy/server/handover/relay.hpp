#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/steering/live_rules.hpp"
#include "proxy/dns/name_table.hpp"
#include "proxy/grants/table.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/server/handover/channel.hpp"

namespace penstock::server::handover {

/// What a proxy keeps only in memory, and passes on.
struct State {
  const Clock& clock;
  grants::Table& grants;
  LiveRules& rules;
  dns::NameTable* names;  // Null if there is no DNS listener.
  std::string store;      // Which one holds the grants. Empty if none does.
};

/// Copies the State to a new process, and then keeps the grants and added rules of both equal while the old one drains.
/// A change is recorded by the process that it was made in, and an expiry by the newest. Grants that are in a store are
/// left to the store. For the supervisor's thread, unless it says otherwise.
class Relay {
 public:
  explicit Relay(net::Loop& loop) : loop_(loop) {}

  /// Before any channel is used.
  void attach(const State& state) { state_.emplace(state); }
  /// Whether this is the newest process that has got far enough to see every change.
  void set_leads(bool leads) { leads_ = leads; }
  /// Safe on any thread.
  bool leads() const { return leads_; }

  /// Passes a change on. False if another process records it. Safe on any thread.
  bool note(const grants::GrantPtr& grant, grants::Change change, bool is_in_store);
  void note(const LiveRule& rule, bool is_added);

  /// From now on, changes go to this channel. It must be removed before it is destroyed.
  void add(Channel& channel);
  void remove(Channel& channel);
  void send_state(Channel& channel) const;
  /// Makes the change that a message tells of, and passes it to the other channels. False for a grant that cannot be
  /// read.
  bool take(const Message& message, const Channel& from);
  /// Ends every grant here and in older processes, with no record.
  void drop_grants();

 private:
  void send(const Message& message, const Channel* except = nullptr) const;
  bool take_grant(const Message& message) const;
  void take_rules(const Message& message) const;
  void take_names(const Message& message) const;

  net::Loop& loop_;
  std::optional<State> state_;
  std::vector<Channel*> channels_;
  std::atomic<bool> has_channels_ = false;
  std::atomic<bool> leads_ = true;
};

}  // namespace penstock::server::handover
