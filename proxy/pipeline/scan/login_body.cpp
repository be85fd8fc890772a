#include "proxy/pipeline/scan/login_body.hpp"

#include <algorithm>
#include <vector>

#include "policy/base/text.hpp"
#include "policy/protocols/json_view.hpp"
#include "proxy/pipeline/body/media_type.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {
namespace {

using Values = std::vector<std::string_view>;

constexpr std::uint64_t max_login_size = 64 * 1024;
constexpr std::string_view form_type = "application/x-www-form-urlencoded";

bool is_about_logging_in(const http::RequestHead& request) {
  constexpr std::string_view words[] = {"token", "auth", "login", "logout", "refresh", "revoke", "introspect"};
  const std::string path = lower_case(request.path());
  return std::ranges::any_of(words, [&](std::string_view word) { return path.find(word) != std::string::npos; });
}

Values logins_in_form(std::string_view form, bool is_login) {
  Values values;
  while (!form.empty()) {
    std::string_view value = take_until(form, '&');
    const std::string_view name = take_until(value, '=');
    is_login = is_login || name == "grant_type" || (name == "Action" && value.starts_with("AssumeRoleWith"));
    if (!value.empty() && is_login_name(name)) values.push_back(value);
  }
  return is_login ? values : Values();
}

Values logins_in_json(std::string_view text) {
  Values values;
  const Result<protocols::JsonView> json = protocols::JsonView::parse(text);
  if (!json) return values;
  for (const auto& [name, value] : json->members()) {
    const std::string_view quoted = value.text();
    if (value.is_string() && is_login_name(name)) values.push_back(quoted.substr(1, quoted.size() - 2));
  }
  return values;
}

}  // namespace

bool may_hold_a_login(const http::RequestHead& request) {
  if (request.method != "POST" || request.content_length.value_or(max_login_size) >= max_login_size) return false;
  if (request.fields.find("Content-Encoding")) return false;
  const std::string type = media_type_of(request);
  return type == form_type || (type == "application/json" && is_about_logging_in(request));
}

Status LoginBody::scan() {
  const std::string sent = text_;
  const Values logins =
      media_type_of(request_) == form_type ? logins_in_form(sent, is_about_logging_in(request_)) : logins_in_json(sent);
  const auto place_of = [&](std::string_view login) {
    return std::span(text_).subspan(static_cast<std::size_t>(login.data() - sent.data()), login.size());
  };

  // Detectors see the rest with each login blanked out. A known secret may lie across the edge of one.
  redaction::Scanner known = filter_.new_scanner(redaction::Treatment::known_only(filter_.treatment(content_).known));
  if (!logins.empty()) known.feed(text_, true);
  if (Status clean = filter_.note_body(known.findings()); !clean) return clean;
  std::vector<std::string> set_aside;
  for (const std::string_view login : logins) {
    const std::span<char> place = place_of(login);
    set_aside.emplace_back(place.data(), place.size());
    if (Status clean = filter_.check_login(set_aside.back(), host_, "request_body"); !clean) return clean;
    std::ranges::fill(place, ' ');
  }
  redaction::Scanner rest = filter_.new_scanner(content_);
  rest.feed(text_, true);
  for (std::size_t index = 0; index < logins.size(); ++index) {
    std::ranges::copy(set_aside[index], place_of(logins[index]).begin());
  }
  return filter_.note_body(rest.findings());
}

net::Task<Result<http::Chunk>> LoginBody::read() {
  for (bool last = false; !last;) {
    const Result<http::Chunk> chunk = co_await source_.read();
    if (!chunk) co_return chunk;
    text_ += chunk->text();
    last = chunk->last;
  }
  trailers() = std::move(source_.trailers());
  Status clean = scan();
  if (clean) clean = filter_.check_trailers(trailers());
  if (!clean) co_return clean.error();
  co_return http::Chunk{text_, true};
}

}  // namespace penstock::pipeline
