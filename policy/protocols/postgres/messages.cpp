#include "policy/protocols/postgres/messages.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/postgres/startup.hpp"

namespace penstock::protocols::postgres {
namespace {

/// The nearest SQLSTATE, by which a driver decides whether to try again.
std::string_view state_for(Reason reason) {
  if (reason == Reason::bad_request) return "08P01";
  if (reason == Reason::credential_unavailable) return "28000";
  const int status = status_of(reason);
  // pg_isready takes any other state to mean that the server is up.
  if (status == 502 || status == 504) return "57P03";
  return status == 403 ? "42501" : status == 429 || status == 503 ? "53300" : "08006";
}

}  // namespace

std::string write_message(char type, std::string_view body) {
  return (type + number_bytes(body.size() + 4)).append(body);
}

std::string write_error(const Error& error, std::string_view state) {
  return write_message('E', fmt::format("SFATAL{0}VFATAL{0}C{1}{0}Mpenstock: {2} ({3}){0}{0}", '\0',
                                        state.empty() ? state_for(error.reason) : state, printable(error.message),
                                        code_of(error.reason)));
}

std::string_view error_field(std::string_view body, char field) {
  while (!body.empty()) {
    if (const std::string_view each = take_until(body, '\0'); each.starts_with(field)) return each.substr(1);
  }
  return {};
}

void MessageCutter::feed(std::string_view bytes, const Visitor& visit) {
  while (!bytes.empty()) {
    if (head_.size() < message_head_size) {
      const std::string_view more = bytes.substr(0, message_head_size - head_.size());
      head_ += more;
      bytes.remove_prefix(more.size());
      if (head_.size() < message_head_size) return;
      type_ = head_.front();
      left_ = std::max<std::size_t>(number_at(std::string_view(head_).substr(1)), 4) - 4;
    }
    const std::string_view piece = bytes.substr(0, left_);
    bytes.remove_prefix(piece.size());
    left_ -= piece.size();
    if (visit) visit(type_, piece, left_ == 0);
    if (left_ == 0) head_.clear();
  }
}

}  // namespace penstock::protocols::postgres
