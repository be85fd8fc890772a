#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "policy/base/error.hpp"

// PostgreSQL's messages after the start-up packet: a type, a length and a body.
namespace penstock::protocols::postgres {

inline constexpr std::size_t message_head_size = 5;

std::string write_message(char type, std::string_view body);
/// A FATAL ErrorResponse. With no `state`, its SQLSTATE is the one nearest to the error's reason.
std::string write_error(const Error& error, std::string_view state);
/// One field of an ErrorResponse's body, such as 'C' for its code or 'M' for its message.
std::string_view error_field(std::string_view body, char field);

/// Finds the messages in a stream that is only passed on. It holds no more than a head.
class MessageCutter {
 public:
  /// A piece of a message's body. Each message has at least one, which may be empty.
  using Visitor = std::function<void(char type, std::string_view piece, bool is_last)>;

  /// `visit` may be empty.
  void feed(std::string_view bytes, const Visitor& visit);
  bool is_between_messages() const { return head_.empty(); }
  char last_type() const { return type_; }

 private:
  std::string head_;
  char type_ = 0;
  std::size_t left_ = 0;
};

}  // namespace penstock::protocols::postgres
