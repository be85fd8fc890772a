#include "proxy/http/h2/field_block.hpp"

#include <algorithm>
#include <vector>

namespace penstock::http::h2 {
namespace {

constexpr std::size_t usual_head_size = 512;

/// Whether the text could stand in an HTTP/1.1 request line.
bool is_target(std::string_view text) {
  const auto is_unfit = [](char c) { return static_cast<unsigned char>(c) <= ' ' || c == '\x7f' || c == '#'; };
  return text.starts_with('/') && std::none_of(text.begin(), text.end(), is_unfit);
}

nghttp2_nv entry_for(Field field) {
  // nghttp2 copies both, and puts the name in lower case.
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.empty() ? "" : text.data()));
  };
  return {bytes(field.name), bytes(field.value), field.name.size(), field.value.size(), NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

void FieldBlock::add_pseudo(Field field) {
  if (field.name == ":method") head_.method = field.value;
  if (field.name == ":scheme") head_.scheme = lower_case(field.value);
  if (field.name == ":authority") head_.authority = field.value;
  if (field.name == ":path") head_.target = field.value;
  if (field.name == ":status") status_ = static_cast<int>(parse_unsigned(field.value).value_or(0));
}

void FieldBlock::add(Field field) {
  size_ += field.name.size() + field.value.size();
  if (!field.name.starts_with(':') && ++count_ == 1) head_.fields.reserve(usual_head_size);
  if (size_ > max_head_size || count_ > max_fields) return;
  field.value = trim(field.value);
  if (field.name.starts_with(':')) {
    add_pseudo(field);
  } else if (field.name == "host") {
    repeats_host_ |= !head_.host.empty();
    head_.host = field.value;
  } else if (field.name == "content-length") {
    head_.content_length = parse_unsigned(field.value);
  } else if (field.name == "cookie") {
    cookies_.append(cookies_.empty() ? "" : "; ").append(field.value);  // RFC 9113 8.2.3
  } else if (!is_hop_by_hop(field) || (field.name == "te" && !head_.method.empty())) {
    head_.fields.add(field.name, field.value);
  }
}

Status FieldBlock::check() const {
  if (size_ <= max_head_size && count_ <= max_fields) return {};
  return Error{Reason::too_large, "the head is over 64 KiB or has more than 256 fields", 431};
}

Result<RequestHead> FieldBlock::take_request() {
  if (Status fits = check(); !fits) return fits.error();
  if (repeats_host_) return Error{Reason::bad_request, "the request has more than one Host field"};
  const bool has_target = is_target(head_.target) || (head_.target == "*" && head_.method == "OPTIONS");
  if (!is_token(head_.method) || !has_target) {
    return Error{Reason::bad_request, "the request's :method or :path is not valid"};
  }
  if (head_.scheme != "http" && head_.scheme != "https") {
    return Error{Reason::bad_request, "the request's :scheme is neither http nor https"};
  }
  if (!cookies_.empty()) head_.fields.add("cookie", cookies_);
  head_.version = Version::http_2;
  return std::move(head_);
}

Result<ResponseHead> FieldBlock::take_response() {
  if (Status fits = check(); !fits) return fits.error();
  if (status_ < 100 || status_ == 101) return Error{Reason::bad_request, "the :status is not valid"};
  ResponseHead response;
  response.status = status_;
  response.fields = std::move(head_.fields);
  if (status_ >= 200 && status_ != 204) response.content_length = head_.content_length;
  return response;
}

Result<Fields> FieldBlock::take_trailers() {
  if (Status fits = check(); !fits) return fits.error();
  return std::move(head_.fields);
}

std::span<const nghttp2_nv> field_list(std::initializer_list<Field> pseudo, const Fields& fields,
                                       std::optional<std::uint64_t> content_length) {
  thread_local std::vector<nghttp2_nv> list;
  thread_local std::string length;
  list.clear();
  for (const Field field : pseudo) list.push_back(entry_for(field));
  for (const Field field : fields) list.push_back(entry_for(field));
  if (content_length) {
    length = std::to_string(*content_length);
    list.push_back(entry_for({"content-length", length}));
  }
  return list;
}

}  // namespace penstock::http::h2
