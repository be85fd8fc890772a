#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/base/clock.hpp"
#include "policy/base/error.hpp"
#include "policy/base/usage.hpp"

namespace penstock::audit {

/// Only the log itself writes `recovered`, `unclean_stop` and `lost`.
enum class Event {
  request,
  tunnel,
  begin,
  recovered,
  start,
  stop,
  unclean_stop,
  grant,
  mint,
  reload,
  rule,
  approval,
  lost
};

enum class Decision { allow, deny, would_deny };

std::string_view name_of(Decision decision);

struct Finding {
  std::string_view detector;
  std::string_view where;
  std::string_view action;
};

/// One line of the log. It owns nothing: fill it and write it at once. The caller has masked every text. An empty
/// text, a zero port or status and an unset value are left out.
struct Record {
  Event event = Event::request;
  std::string_view id;
  std::string_view action;  // What happened to a grant, a token, a reload, a rule or an approval.
  std::string_view tool;
  std::string_view program;
  std::string_view grant;
  std::string_view labels;  // A JSON object of printable ASCII.
  std::optional<WallTime> expires_at;
  std::string_view client;
  std::string_view protocol;
  std::string_view method;
  std::string_view scheme;
  std::string_view host;
  std::uint16_t port = 0;
  std::string_view path;
  std::optional<Decision> decision;
  std::optional<Reason> reason;
  std::string_view message;  // Explains the reason.
  std::string_view rule;
  std::string_view credential;
  std::string_view address;
  int status = 0;
  std::optional<std::uint64_t> bytes_up;
  std::optional<std::uint64_t> bytes_down;
  std::optional<Duration> duration;
  std::span<const Finding> findings;
  const Usage* usage = nullptr;
  std::string_view extra;   // Further members as JSON of printable ASCII, each with a comma before it.
  std::string_view policy;  // Its digest. If it is empty, the log gives that of the policy in force.
};

/// RFC 3339, in UTC and to the millisecond.
std::string format_time(WallTime time);

/// Appends the JSON members from "time" on, as printable ASCII. The chain adds the rest of the line.
void append_members(std::string& out, const Record& record, WallTime time);

}  // namespace penstock::audit
