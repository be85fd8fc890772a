#include "proxy/pipeline/scan/secret_filter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "proxy/pipeline/scan/unmaskable.hpp"

namespace penstock::pipeline {

using redaction::Action;
using redaction::Scanner;
using redaction::Treatment;

namespace {

/// Whether a query's `name=value` holds only keys that belong there: the host's own, or a JWT that logs in.
/// If so, `found` has them, as logged.
bool authenticates(std::string_view parameter, const Host& host, const redaction::Matcher& matcher,
                   redaction::Findings& found) {
  return matcher.find(parameter, found) && std::ranges::all_of(found, [&](const redaction::Finding& finding) {
           if (finding.hosts.empty())
             return finding.detector == "jwt" && is_login_name(parameter.substr(0, parameter.find('=')));
           return !finding.is_foreign_to(host.text());
         });
}

}  // namespace

Treatment SecretFilter::treatment(Content content) const {
  if (!is_request() || !detects_) return Treatment::known_only(action_);
  return content == Content::unmaskable ? Treatment::binary(action_) : Treatment::text(action_);
}

Scanner SecretFilter::new_scanner(Content content) const {
  const bool sniffs = is_request() && content == Content::unknown;
  return {*matcher_, treatment(content), sniffs ? Scanner::Content::maybe_binary : Scanner::Content::as_treated};
}

Status SecretFilter::note(const redaction::Findings& findings, std::string_view where) {
  if (findings.empty()) return {};
  context_.record.note_findings(findings, where);
  for (const redaction::Finding& finding : findings) {
    if (!is_request() || finding.action != Action::mask || http::list_has(context_.masked, finding.detector)) continue;
    context_.masked.append(context_.masked.empty() ? "" : ", ").append(finding.detector);
  }
  const auto* blocked = std::ranges::find(findings, Action::block, &redaction::Finding::action);
  if (blocked == findings.end()) return {};
  std::string place(where);
  std::replace(place.begin(), place.end(), '_', ' ');
  if (!is_request()) return Error{Reason::secret_in_response, fmt::format("the {} holds a secret", place)};
  return Error{Reason::secret_in_request,
               fmt::format("the {} holds a secret ({}){}; send the request without it", place, blocked->detector,
                           action_ == Action::mask ? " that cannot be masked there" : "")};
}

Status SecretFilter::note_body(const redaction::Findings& findings) {
  return note(findings, is_request() ? "request_body" : "response_body");
}

Error SecretFilter::unscannable(std::string_view why) const {
  if (!is_request()) {
    return {Reason::secret_in_response, fmt::format("the response body could hide a secret: {}", why)};
  }
  return {Reason::unscannable_body,
          fmt::format("the request body cannot be scanned for secrets: {}; send it uncompressed", why)};
}

Status SecretFilter::check_text(std::span<char> text, std::string_view where, Treatment treatment) {
  redaction::Findings findings;
  if (text.empty() || !matcher_->screen(text, treatment, findings)) return {};
  return note(findings, where);
}

Status SecretFilter::check_fields(http::Fields& fields, std::string_view where) {
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (Status clean = check_text(fields.text_of(index), where, treatment(Content::text)); !clean) return clean;
  }
  return {};
}

// A masked host would be another host, and its lookup alone would give the secret away.
Status SecretFilter::check_names(http::RequestHead& request, const Host& host) {
  const Treatment unmasked = Treatment::text(action_ == Action::mask ? Action::block : action_);
  const auto check_name = [&](std::string_view name, std::string_view where) {
    return check_text({const_cast<char*>(name.data()), name.size()}, where, unmasked);
  };
  const std::string& as_written = request.stated_authority();
  Status clean = check_name(host.text(), "request_host");
  if (clean && !as_written.starts_with(host.text())) clean = check_name(as_written, "request_host");
  if (clean && request.method.size() >= redaction::min_traffic_secret_size) {
    clean = check_name(request.method, "request_method");
  }
  return clean;
}

Status SecretFilter::check_query(std::span<char> query, const Host& host) {
  constexpr std::string_view where = "request_query";
  std::string_view rest(query.data(), query.size());
  if (redaction::Findings found; !matcher_->find(rest, found)) return {};
  const bool is_signed = is_presigned(rest);
  Status clean = check_text(query, where, Treatment::known_only(action_));
  // Detectors see the stretches between spared parameters whole, since a match may hold an ampersand.
  char* stretch = query.data();
  while (clean && !rest.empty()) {
    char* const begin = query.last(rest.size()).data();
    const std::string_view parameter = take_until(rest, '&');
    redaction::Findings own;
    const bool signs = is_signed && is_signature_parameter(parameter);
    if (!signs && !authenticates(parameter, host, *matcher_, own)) continue;
    if (!signs) context_.record.note_findings(own, where);
    clean = check_text({stretch, begin}, where, {.detected = action_});
    stretch = begin + parameter.size();
  }
  return clean ? check_text({stretch, query.data() + query.size()}, where, {.detected = action_}) : clean;
}

Status SecretFilter::check_target(http::RequestHead& request, const Host& host) {
  const std::span<char> target(request.target);
  const std::size_t path_size = request.path().size();
  Status clean = check_text(target.first(path_size), "request_path", Treatment::text(action_));
  if (!clean || path_size == target.size()) return clean;
  clean = check_query(target.subspan(path_size + 1), host);
  // The whole target, for a secret with a question mark in it, unless that would report the query's again.
  if (!clean || action_ == Action::log) return clean;
  return check_text(target, "request_path", Treatment::known_only(action_));
}

Status SecretFilter::check_login(std::span<char> text, const Host& host, std::string_view where) {
  redaction::Findings found;
  if (!matcher_->screen(text, Treatment::authentication(action_), found)) return {};
  redaction::Findings judged;
  for (redaction::Finding finding : found) {
    if (action_ == Action::block && finding.is_foreign_to(host.text())) finding.action = Action::block;
    judged.add(finding);
  }
  return note(judged, where);
}

Status SecretFilter::check(http::RequestHead& request, const Host& host) {
  if (!is_active()) return {};
  Status clean = check_names(request, host);
  if (clean) clean = check_target(request, host);
  for (std::size_t index = 0; clean && index < request.fields.size(); ++index) {
    const std::span<char> field = request.fields.text_of(index);
    clean = is_authentication_field(request.fields[index].name)
                ? check_login(field, host, "request_headers")
                : check_text(field, "request_headers", Treatment::text(action_));
  }
  return clean;
}

Status SecretFilter::check(http::ResponseHead& response) {
  if (!is_active()) return {};
  const Status clean = check_text(response.phrase, "response_headers", treatment(Content::text));
  return clean ? check_fields(response.fields, "response_headers") : clean;
}

Status SecretFilter::check_trailers(http::Fields& trailers) {
  return check_fields(trailers, is_request() ? "request_trailers" : "response_trailers");
}

}  // namespace penstock::pipeline
