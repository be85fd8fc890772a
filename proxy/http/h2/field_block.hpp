#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nghttp2/nghttp2.h>

#include "policy/base/error.hpp"
#include "proxy/http/message.hpp"

namespace penstock::http::h2 {

/// Gathers one decoded field block, which nghttp2 has checked against RFC 9113, and turns it into a head or trailers.
class FieldBlock {
 public:
  /// Past the limits of a head, further fields are only counted.
  void add(Field field);

  Result<RequestHead> take_request();
  Result<ResponseHead> take_response();
  Result<Fields> take_trailers();

 private:
  void add_pseudo(Field field);
  Status check() const;

  RequestHead head_;
  std::string cookies_;
  int status_ = 0;
  std::size_t size_ = 0;
  std::size_t count_ = 0;
  bool repeats_host_ = false;
};

/// A head or trailers as nghttp2 takes them. The list is this thread's scratch: submit it before making another.
std::span<const nghttp2_nv> field_list(std::initializer_list<Field> pseudo, const Fields& fields,
                                       std::optional<std::uint64_t> content_length);

}  // namespace penstock::http::h2
