#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "policy/base/host.hpp"
#include "proxy/audit/read/entry.hpp"
#include "proxy/audit/read/path_groups.hpp"

namespace penstock::reports {

/// What one tool did at one host and port. Every text in it is printable.
struct Site {
  Authority authority;
  bool tls = false;
  std::string tunnel_mode;                                // Empty if there was no tunnel.
  std::map<std::string, Globs> paths;                     // By method.
  Globs fetched_repositories;                             // With git.
  std::set<std::pair<std::string, std::string>> mirrors;  // A preset, and the path of its registry here.
  std::set<std::string> addresses;                        // Those that are not public.
  std::set<std::string> credentials;
  std::set<std::string> programs;
  std::set<std::string> bindings;  // The keys, such as `git` and `approval`, of rules that bound its requests.
};

/// A request that a deny rule refused. With no method, a whole connection.
struct Denial {
  std::string host;
  std::uint16_t port;
  std::string method;
  std::string glob;

  auto operator<=>(const Denial&) const = default;
};

struct ToolTraffic {
  std::map<std::pair<std::string, std::uint16_t>, Site> sites;
  std::set<Denial> denials;
};

/// What a suggestion is made from. Keeps `max_items` sites, paths and the like, and counts what it cannot keep.
class Traffic {
 public:
  static constexpr std::size_t max_items = 20'000;

  /// `with_refused` also learns from what was refused for want of an allow rule.
  explicit Traffic(bool with_refused) : with_refused_(with_refused) {}

  void add(const Entry& entry);

  const std::map<std::string, ToolTraffic>& tools() const { return tools_; }
  /// Exchanges that were refused, and so were not learnt.
  std::uint64_t refused() const { return refused_; }
  /// Exchanges that no rule can describe, or for which there was no room.
  std::uint64_t left_out() const { return left_out_; }

 private:
  bool learn(const Entry& entry, const Authority& authority);
  void learn_request(Site& site, const Entry& entry);
  void learn_denial(const Entry& entry, const Authority& authority);
  template <class Set>
  void keep(Set& set, typename Set::value_type value);

  bool with_refused_;
  std::map<std::string, ToolTraffic> tools_;
  std::size_t items_ = 0;
  std::size_t denials_ = 0;  // Bounded on their own, so that other traffic cannot crowd them out.
  std::uint64_t refused_ = 0;
  std::uint64_t left_out_ = 0;
};

bool is_read(std::string_view method);

}  // namespace penstock::reports
