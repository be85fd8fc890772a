#pragma once

#include "proxy/limits/ledger.hpp"

namespace penstock::redis {

class Client;

/// Request and byte counts in the store: a hash for each limit and client, of about 64 buckets at most, which expires
/// with its last one.
class SharedLedger final : public limits::Ledger {
 public:
  explicit SharedLedger(Client& client) : client_(client) {}

  bool is_shared(const policy::Limit& /*limit*/) const override { return true; }
  net::Task<Status> take(std::vector<limits::Draw*> draws, const limits::Client& client) override;
  net::Task<Result<std::uint64_t>> used(const policy::Limit& limit, const limits::Client& client) override;
  void give_back(const limits::Draw& draw, const limits::Client& client, std::uint64_t amount) override;
  void charge(const limits::Draw& draw, const limits::Client& client, std::uint64_t amount) override;

 private:
  void give_back(std::string key, std::uint64_t bucket, std::uint64_t amount);

  Client& client_;
};

}  // namespace penstock::redis
