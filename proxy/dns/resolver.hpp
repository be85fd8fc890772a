#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "policy/base/host.hpp"
#include "proxy/dns/client.hpp"

namespace penstock::net {

/// One worker's name lookups. Answers are kept for their time to live; failures are not kept. Those who want the same
/// name at once share one query.
class Resolver {
 public:
  explicit Resolver(std::unique_ptr<DnsClient> dns) : dns_(std::move(dns)) {}

  /// How many unanswered lookups one tool may have started, so that its slow names leave room for other tools'.
  static constexpr std::size_t max_under_way = 1024;

  /// An address resolves to itself. The proxy's own lookups have no tool.
  Task<Result<std::vector<IpAddress>>> resolve(const Host& host, std::string_view tool = {},
                                               Search search = Search::never);

 private:
  struct Lookup {
    std::optional<Result<DnsAnswer>> answer;
    Instant expires = Instant::max();
    Signal answered;
    std::shared_ptr<void> place;  // In its tool's count, until it is answered.
  };

  std::shared_ptr<Lookup> find_or_start(const std::string& name, std::string_view tool, DnsClient& dns);
  void forget_answers();

  std::unordered_map<std::string, std::shared_ptr<Lookup>> lookups_;
  std::unordered_map<std::string, std::shared_ptr<void>> places_;  // By tool. Each other owner is a lookup under way.
  std::size_t new_names_ = 0;                                      // Since answers were last forgotten.
  std::unique_ptr<DnsClient> dns_;
  std::unique_ptr<DnsClient> searching_;  // Made when it is first needed.
};

}  // namespace penstock::net
