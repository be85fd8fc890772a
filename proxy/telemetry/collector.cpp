#include "proxy/telemetry/collector.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::telemetry {
namespace {

constexpr std::chrono::seconds time_limit{10};
constexpr std::uint64_t longest_retry_after = 24 * 60 * 60;

std::string with_logs_path(const std::string& url) {
  const std::size_t end = std::min(url.find_first_of("?#"), url.size());
  const std::size_t scheme = url.find("://");
  const std::size_t path = std::min(url.find('/', scheme < end ? scheme + 3 : 0), end);
  return end - path > 1 ? url : url.substr(0, path) + "/v1/logs" + url.substr(end);
}

Result<Secret> load_header(const policy::SecretRef& reference, redaction::KnownSecrets& known) {
  Result<Secret> value = credentials::read_and_make_known(reference, known);
  // The token of "Bearer TOKEN" is as secret on its own.
  const std::size_t space = value ? value->reveal().rfind(' ') : std::string_view::npos;
  if (space == std::string_view::npos) return value;
  const Status added = known.add(credentials::describe(reference), Secret(value->reveal().substr(space + 1)));
  return added ? value : added.error();
}

Delivery delivery_of(const upstream::HttpResponse& response) {
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  if (response.ok()) {
    const boost::json::object* partial = object_member(body, "partialSuccess");
    const std::int64_t rejected = partial != nullptr ? integer_member(*partial, "rejectedLogRecords").value_or(0) : 0;
    if (rejected <= 0) return {};
    return {.complaint = fmt::format("the collector rejected some records: {}",
                                     string_member(*partial, "errorMessage").value_or("it gave no reason")),
            .rejected = static_cast<std::uint64_t>(rejected)};
  }
  Delivery delivery{Delivery::Kind::refused, fmt::format("the collector answered {}", response.status)};
  if (const auto message = string_member(body, "message")) delivery.complaint.append(": ").append(*message);
  // OTLP forbids a retry after any other status.
  if (response.status != 429 && (response.status < 502 || response.status > 504)) return delivery;
  delivery.kind = Delivery::Kind::retry;
  if (const auto seconds = parse_unsigned(response.fields.find("Retry-After").value_or(""))) {
    delivery.retry_after = std::chrono::seconds(std::min(*seconds, longest_retry_after));
  }
  return delivery;
}

}  // namespace

Result<Collector> Collector::load(const policy::Telemetry& settings, redaction::KnownSecrets& known) {
  const auto unusable = [](std::string_view key, const Error& error) {
    return Error{Reason::bad_configuration, fmt::format("telemetry{}: {}", key, error.message)};
  };
  Collector collector;
  collector.url_ = with_logs_path(settings.otlp);
  for (const auto& [name, reference] : settings.headers) {
    Result<Secret> value = load_header(reference, known);
    if (!value) return unusable(".headers." + name, value.error());
    collector.headers_.emplace_back(name, std::move(*value));
  }
  const Result<policy::Url> url = policy::Url::parse(collector.url_);
  if (!url) return unusable(".otlp", url.error());
  if (const auto head = upstream::head_for(collector.request_with(""), *url); !head) return unusable("", head.error());
  return collector;
}

upstream::HttpRequest Collector::request_with(std::string body) const {
  upstream::HttpRequest request{.method = "POST", .url = url_, .body = std::move(body)};
  request.fields.add("Content-Type", "application/json");
  for (const auto& [name, value] : headers_) request.fields.add(name, value.reveal());
  return request;
}

net::Task<Delivery> Collector::post(upstream::Connector& connector, std::string body) const {
  auto sending = upstream::send_request(connector, request_with(std::move(body)), upstream::Plaintext::anywhere);
  const auto answer = co_await net::within(time_limit, std::move(sending));
  if (answer && *answer) co_return delivery_of(**answer);
  Delivery failed{.kind = Delivery::Kind::retry};
  failed.complaint = answer ? answer->error().message : fmt::format("no answer within {} s", time_limit.count());
  co_return failed;
}

}  // namespace penstock::telemetry
