#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"
#include "policy/base/secret.hpp"

namespace penstock::pipeline::postgres {

/// The client's side of SCRAM-SHA-256 (RFC 5802 and 7677). Call its methods in order.
class Scram {
 public:
  enum class Binding { none, not_offered, used };

  /// `channel` is the tls-server-end-point, where the binding is used. PostgreSQL ignores the user's name.
  Scram(Binding binding, std::string channel, std::string nonce, std::string_view user = {});

  std::string first() const { return header_ + first_bare_; }
  Status take_challenge(std::string_view challenge);
  /// Slow on purpose: the server chooses how slow.
  std::string answer(const Secret& password);
  /// Whether the server has shown that it knows the password too.
  bool is_proved_by(std::string_view final_message) const;

 private:
  std::string header_;
  std::string channel_;
  std::string nonce_;
  std::string first_bare_;
  std::string challenge_;
  std::string salt_;
  std::uint64_t iterations_ = 0;
  std::string proof_wanted_;
};

}  // namespace penstock::pipeline::postgres
