#include "proxy/pipeline/scan/login_body.hpp"

#include <algorithm>
#include <vector>

#include <re2/re2.h>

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
  // A whole word in the last segment, or in the name of an AWS operation.
  static const RE2 word(
      "(?:^|[^a-zA-Z])(?i:o?auth2?|tokens?|log_?in|log_?out|sign_?in|refresh|revoke|introspect|sessions?|accounts)"
      "(?:[^a-z/][^/]*)?/?$|[a-z](?:Token|Auth)(?:[^a-z/][^/]*)?$");
  const std::string_view name = request.fields.find("X-Amz-Target").value_or(request.path());
  return RE2::PartialMatch({name.data(), name.size()}, word);
}

/// A login is one word. A text that merely stands under such a name is scanned like any other.
bool may_be_a_token(std::string_view value) {
  return !value.empty() && value.find_first_of(" \t\r\n\\") == std::string_view::npos &&
         value.find("PRIVATE") == std::string_view::npos;
}

/// Gathers the values of login fields, which count if the request is about logging in or has a `grant_type`.
struct Logins {
  void add(std::string_view name, std::string_view value) {
    has_grant = has_grant || name == "grant_type" || name == "grantType" ||
                (name == "Action" && value.starts_with("AssumeRoleWith"));
    if (may_be_a_token(value) && is_login_name(name)) values.push_back(value);
  }

  void add_form(std::string_view form) {
    while (!form.empty()) {
      std::string_view value = take_until(form, '&');
      const std::string_view name = take_until(value, '=');
      add(name, value);
    }
  }

  void add_json(protocols::JsonView json, int levels_below = 2) {
    for (const auto& [name, value] : json.members()) {
      const std::string_view quoted = value.text();
      if (value.is_string()) add(name, quoted.substr(1, quoted.size() - 2));
      if (levels_below > 0) add_json(value, levels_below - 1);
    }
  }

  Values values;
  bool has_grant = false;
};

Values logins_in(const http::RequestHead& request, std::string_view body) {
  Logins logins;
  if (media_type_of(request) == form_type) {
    logins.add_form(body);
  } else if (const Result<protocols::JsonView> json = protocols::JsonView::parse(body)) {
    logins.add_json(*json);
  }
  return logins.has_grant || is_about_logging_in(request) ? logins.values : Values();
}

}  // namespace

bool may_hold_a_login(const http::RequestHead& request) {
  if (request.method != "POST" || request.content_length.value_or(max_login_size) >= max_login_size) return false;
  if (request.fields.find("Content-Encoding")) return false;
  const std::string type = media_type_of(request);
  return type == form_type || (type.find("json") != std::string::npos && is_about_logging_in(request));
}

Status LoginBody::scan() {
  const std::string sent = text_;
  const Values logins = logins_in(request_, sent);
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
