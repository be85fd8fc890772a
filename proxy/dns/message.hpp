#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policy/base/host.hpp"

// DNS queries and their replies (RFC 1035, and RFC 6891 for EDNS). No I/O.
namespace penstock::dns {

enum class Code : std::uint8_t {
  no_error = 0,
  format_error = 1,
  no_such_name = 3,
  not_implemented = 4,
  bad_version = 16,
};

enum class Wanted { ipv4, ipv6, other };

/// Borrows the bytes that it was read from.
struct Query {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;
  Code code = Code::no_error;  // Of the reply.
  std::string_view question;   // As it came, since some clients check the case of its letters. Empty if unreadable.
  std::optional<Host> name;    // Never an address. Unset for the root, and with any error.
  Wanted wanted = Wanted::other;
  bool edns = false;
  bool dnssec_ok = false;
};

/// Empty for what must not be answered: a response, or less than a header.
std::optional<Query> parse_query(std::string_view bytes);

/// Always under 512 bytes, so never truncated.
std::string write_reply(const Query& query, const std::optional<IpAddress>& answer);

/// The number in the first two bytes, which must be there.
std::uint16_t read_number(std::string_view bytes);
void append_number(std::string& out, std::size_t number);

}  // namespace penstock::dns
