#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "policy/types/host.hpp"
#include "proxy/net/dns_client.hpp"

namespace penstock::net {

/// One worker's name lookups. Answers are kept for their time to live; failures are not kept. Those who want the same
/// name at once share one query.
class Resolver {
 public:
  explicit Resolver(std::unique_ptr<DnsClient> dns) : dns_(std::move(dns)) {}

  /// An address resolves to itself.
  Task<Result<std::vector<IpAddress>>> resolve(const Host& host);

 private:
  struct Lookup {
    std::optional<Result<DnsAnswer>> answer;
    Instant expires = Instant::max();
    Signal answered;
  };

  std::shared_ptr<Lookup> find_or_start(const std::string& name);

  std::unordered_map<std::string, std::shared_ptr<Lookup>> lookups_;
  std::unique_ptr<DnsClient> dns_;
};

}  // namespace penstock::net
