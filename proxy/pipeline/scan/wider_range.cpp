#include "proxy/pipeline/scan/wider_range.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::pipeline {
namespace {

// Azure's own field overrides the standard one.
constexpr std::string_view range_fields[] = {"x-ms-range", "Range"};
constexpr std::uint64_t largest_offset = std::uint64_t{1} << 62U;

bool asks_for_bytes(http::Field field) {
  return std::ranges::any_of(range_fields, [&](std::string_view name) { return field.is(name); }) &&
         lower_case(field.value).find("bytes") != std::string::npos;
}

/// By SigV4 in a header or a query, or by Azure's shared key, with a key of the client's own.
bool has_signed_range(const http::RequestHead& request) {
  const std::string_view authorization = request.fields.find("Authorization").value_or("");
  const std::string signing = lower_case(std::string(authorization) + '&' + percent_decode(request.target));
  std::string_view list = std::string_view(signing).substr(std::min(signing.find("signedheaders="), signing.size()));
  list = list.substr(0, list.find_first_of(",&"));
  return authorization.starts_with("SharedKey") || list.find("range") != std::string_view::npos;
}

struct Given {
  std::uint64_t first;
  std::uint64_t last;
  std::string total;  // May be a star.
};

std::optional<Given> given_by(const http::ResponseHead& head) {
  std::string_view rest = head.fields.find("Content-Range").value_or("");
  if (!equals_ignoring_case(take_until(rest, ' '), "bytes")) return std::nullopt;
  const std::optional<std::uint64_t> first = parse_unsigned(take_until(rest, '-'));
  const std::optional<std::uint64_t> last = parse_unsigned(take_until(rest, '/'));
  if (!first || !last || *last < *first || *last > largest_offset) return std::nullopt;
  return Given{*first, *last, std::string(rest)};
}

}  // namespace

std::optional<WiderRange::Asked> WiderRange::parse(std::string_view value) {
  if (!equals_ignoring_case(trim(take_until(value, '=')), "bytes") || value.find('-') == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view first = trim(take_until(value, '-')), last = trim(value);
  Asked asked{parse_unsigned(first), parse_unsigned(last)};
  if (first.empty() == asked.first.has_value() || last.empty() == asked.last.has_value()) return std::nullopt;
  if (asked.first ? asked.last.value_or(UINT64_MAX) < *asked.first : !asked.last) return std::nullopt;
  if (asked.last) asked.last = std::min(*asked.last, largest_offset);
  return asked;
}

void WiderRange::widen_request(http::RequestHead& request, std::uint64_t margin, bool is_credentialed) {
  if (request.method != "GET" || std::exchange(margin_, margin) != 0) return;
  std::string_view chosen;
  for (const std::string_view name : range_fields) {
    for (const http::Field field : request.fields) {
      if (!chosen.empty() || !field.is(name) || !asks_for_bytes(field)) continue;
      chosen = name;
      asked_ = parse(field.value);
    }
  }
  if (chosen.empty()) return;
  if (!is_credentialed && !request.has_body && has_signed_range(request)) as_signed_ = request.fields;
  request.fields.remove_if(asks_for_bytes);
  if (!asked_) return;
  const auto& [first, last] = *asked_;
  request.fields.add(chosen, fmt::format("bytes={}-{}", first ? std::to_string(*first - std::min(*first, margin)) : "",
                                         last ? std::to_string(*last + margin) : ""));
  request.fields.set("Accept-Encoding", "identity");  // A part of compressed data cannot be read.
}

bool WiderRange::is_refused_by(const http::ResponseHead& head) {
  is_refused_ = as_signed_ && head.status == 403;
  return is_refused_;
}

bool WiderRange::restore_if_refused(http::RequestHead& request) {
  if (!std::exchange(is_refused_, false)) return false;
  request.fields = *std::exchange(as_signed_, std::nullopt);
  asked_.reset();
  return true;
}

Result<http::Source*> WiderRange::narrow_response(http::ResponseHead& head, http::Source& filtered) {
  if (!asked_ || head.status != 206) return &filtered;
  const std::optional<Given> given = given_by(head);
  if (!given) return Error{Reason::upstream_failed, "the upstream's 206 has no valid Content-Range"};
  const std::uint64_t end = given->last + 1;
  const std::uint64_t first =
      std::max(given->first, asked_->first.value_or(end - std::min(end, asked_->last.value_or(0))));
  std::uint64_t last = std::min(given->last, asked_->first ? asked_->last.value_or(given->last) : given->last);
  // An upstream that sends less than it was asked for may have stopped inside a secret.
  if (const std::optional<std::uint64_t> total = parse_unsigned(given->total);
      total && end < *total && last + margin_ >= end) {
    if (first + margin_ >= end) return Error{Reason::upstream_failed, "the upstream sends too short a range to scan"};
    last = end - margin_ - 1;
  }
  for (const std::string_view name : {"Content-MD5", "Content-Digest", "x-ms-content-crc64"}) head.fields.remove(name);

  source_ = &filtered;
  to_skip_ = first - given->first;
  to_send_ = first <= last ? last - first + 1 : 0;
  head.content_length = to_send_;
  if (to_send_ == 0) {
    head.status = 416;
    head.phrase = "Range Not Satisfiable";
  }
  head.fields.set("Content-Range",
                  to_send_ == 0 ? "bytes */" + given->total : fmt::format("bytes {}-{}/{}", first, last, given->total));
  return head.has_body ? this : &filtered;
}

// The margin after the range is read too, which leaves the connection fit for another request.
net::Task<Result<http::Chunk>> WiderRange::read() {
  for (;;) {
    const Result<http::Chunk> chunk = co_await source_->read();
    if (!chunk) co_return chunk;
    const std::size_t skipped = std::min<std::uint64_t>(to_skip_, chunk->data.size());
    const std::size_t size = std::min<std::uint64_t>(to_send_, chunk->data.size() - skipped);
    to_skip_ -= skipped;
    to_send_ -= size;
    if (chunk->last && to_send_ > 0) co_return Error{Reason::upstream_failed, "the upstream sent less than its range"};
    if (size > 0 || chunk->last) co_return http::Chunk{chunk->data.subspan(skipped, size), chunk->last};
  }
}

}  // namespace penstock::pipeline
