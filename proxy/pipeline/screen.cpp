#include "proxy/pipeline/screen.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/net/deadline.hpp"

namespace penstock::pipeline {
namespace {

using redaction::Action;

// A stream that pauses in mid-word may be waiting for an answer to the bytes that are held.
constexpr Duration longest_hold = std::chrono::seconds(1);

/// The scanner's views are of the chunk or of its own memory, and both may be written to.
std::span<char> writable(std::string_view scanned) { return {const_cast<char*>(scanned.data()), scanned.size()}; }

}  // namespace

Error Screen::refusal(std::string_view where) const {
  std::string place(where);
  std::replace(place.begin(), place.end(), '_', ' ');
  if (!is_request()) return {Reason::secret_in_response, fmt::format("the {} holds a secret", place)};
  return {Reason::secret_in_request, fmt::format("the {} holds a secret; send the request without it", place)};
}

Status Screen::check_text(std::span<char> text, std::string_view where, Action action) {
  redaction::Findings findings;
  const bool found =
      action == Action::mask ? matcher_->mask(text, findings) : matcher_->find({text.data(), text.size()}, findings);
  if (!found) return {};
  journal_.note_findings(findings, where, action);
  if (action == Action::block) return refusal(where);
  return {};
}

Status Screen::check_fields(http::Fields& fields, std::string_view where) {
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (Status clean = check_text(fields.text_of(index), where, action_); !clean) return clean;
  }
  return {};
}

Status Screen::check(http::RequestHead& request, const Host& host) {
  if (!is_active()) return {};
  // A masked host would be another host, and its lookup alone would give the secret away.
  const Action for_host = action_ == Action::mask ? Action::block : action_;
  const std::span<char> target(request.target);
  const std::size_t path_size = request.path().size();
  Status clean = check_text(writable(host.text()), "request_host", for_host);
  if (clean) clean = check_text(request.method, "request_method", for_host);
  if (clean) clean = check_text(target.subspan(path_size), "request_query", action_);
  // The whole target, for a secret with a question mark in it, unless that would report the query's again.
  if (clean) clean = check_text(action_ == Action::log ? target.first(path_size) : target, "request_path", action_);
  return clean ? check_fields(request.fields, "request_headers") : clean;
}

Status Screen::check(http::ResponseHead& response) {
  if (!is_active()) return {};
  for (const http::Field field : response.fields) {
    if (response.has_body && field.is("Content-Encoding") && !equals_ignoring_case(field.value, "identity")) {
      return Error{Reason::secret_in_response,
                   "the response is compressed, though that was not asked for, and could hide a secret"};
    }
  }
  const Status clean = check_text(response.phrase, "response_headers", action_);
  return clean ? check_fields(response.fields, "response_headers") : clean;
}

Status Screen::check_trailers(http::Fields& trailers) {
  return check_fields(trailers, is_request() ? "request_trailers" : "response_trailers");
}

Status Screen::note_body(const redaction::Findings& findings, bool must_cut) {
  const std::string_view where = is_request() ? "request_body" : "response_body";
  journal_.note_findings(findings, where, must_cut ? Action::block : action_);
  if (must_cut) return refusal(where);
  return {};
}

Status ScreenedBody::scan(http::Chunk chunk) {
  if (grpc_) grpc_->advance(chunk.text());
  const redaction::Scanner::Output output = scanner_.feed(chunk.data, chunk.last);
  if (Status clean = screen_.note_body(scanner_.findings(), output.must_cut); !clean) return clean;
  released_ = output.released;
  front_ = output.front;
  at_end_ = chunk.last;
  if (!at_end_) return {};
  trailers() = std::move(source_.trailers());
  return screen_.check_trailers(trailers());
}

net::Task<Result<http::Chunk>> ScreenedBody::read() {
  while (released_.empty() && front_.empty() && !at_end_) {
    if (grpc_ && grpc_->is_between_messages() && scanner_.holding())
      co_return http::Chunk{writable(scanner_.release())};
    net::Task<Result<http::Chunk>> reading = source_.read();
    if (!reading.done() && scanner_.holding() && !has_length_) {
      net::Task<> silence = net::sleep_for(longest_hold);
      co_await net::first_of(reading, silence);
      if (!reading.done()) co_return http::Chunk{writable(scanner_.release())};
    }
    const Result<http::Chunk> chunk = co_await reading;
    if (!chunk) co_return chunk.error();
    if (Status clean = scan(*chunk); !clean) co_return clean.error();
  }
  const std::string_view next = std::exchange(released_.empty() ? front_ : released_, {});
  co_return http::Chunk{writable(next), at_end_ && front_.empty()};
}

}  // namespace penstock::pipeline
