// The parsers of single values. The first byte, a digit, chooses one.

#include <algorithm>
#include <array>
#include <string>

#include <arpa/inet.h>
#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <openssl/evp.h>

#include "fuzz/target.hpp"
#include "policy/base/address_class.hpp"
#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/rules/credentials/aws_scope.hpp"
#include "policy/rules/host_pattern.hpp"
#include "policy/rules/paths/path_pattern.hpp"
#include "policy/rules/paths/path_readings.hpp"
#include "policy/rules/url.hpp"
#include "policy/yaml/units.hpp"
#include "proxy/credentials/aws/signer.hpp"
#include "proxy/credentials/query.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/http/grpc.hpp"

namespace {

using namespace penstock;
using namespace penstock::policy;

template <class Value>
void require_round_trip(const Value& value) {
  const auto again = Value::parse(value.to_string());
  require(again && *again == value, "this reads back as something else: " + value.to_string());
}

void check_host(std::string_view text) {
  const Result<Host> sent = Host::parse(text);
  const Result<Host> typed = Host::parse_typed(text);
  require(!sent || (typed && *typed == *sent), "a person and a peer name different hosts");
  if (typed) {
    const Result<Host> again = Host::parse(typed->bracketed());
    require(again && *again == *typed && again->address() == typed->address(), "a host is not canonical");
    in_addr ignored{};
    require(typed->address() || ::inet_aton(typed->text().c_str(), &ignored) == 0, "libc takes a name for an address");
    const Result<HostPattern> pattern = HostPattern::parse(text);
    require(!pattern || pattern->matches(*typed), "a host does not match itself");
  }
  if (const Result<Authority> authority = Authority::parse(text, 80)) {
    const Result<Authority> again = Authority::parse(authority->to_string(), std::nullopt);
    require(again && *again == *authority && authority->port != 0, "an authority is not canonical");
  }
  if (const Result<HostPattern> pattern = HostPattern::parse(text)) require_round_trip(*pattern);
  if (const Result<AwsScope> scope = aws_scope_for(sent ? sent->text() : "", {})) {
    require(is_token(scope->region) && is_token(scope->service), "a scope cannot stand in a signature");
  }
}

void check_address(std::string_view text) {
  if (const std::optional<IpAddress> address = IpAddress::parse(text)) {
    require_round_trip(*address);
    require(text.find_first_not_of("0123456789abcdefABCDEF.:") == std::string_view::npos, "an address has other text");
    if (address->is_v4() && classify(*address) != AddressClass::global) {
      const std::optional<IpAddress> translated = IpAddress::parse("64:ff9b::" + address->to_string());
      require(translated && classify(*translated) != AddressClass::global, "NAT64 makes an address public");
    }
  }
  if (const Result<Endpoint> endpoint = Endpoint::parse(text)) require_round_trip(*endpoint);
  if (const Result<Cidr> network = Cidr::parse(text)) {
    require_round_trip(*network);
    require(network->contains(network->network()), "a network lacks its first address");
  }
}

void check_url(std::string_view text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return;
  const Result<Url> again = Url::parse(url->to_string());
  require(again && again->authority == url->authority && again->tls == url->tls && again->path == trim(url->path),
          "a URL reads back as another");
}

/// A path, and after a line end a pattern.
void check_paths(std::string_view text) {
  const std::string_view path = take_until(text, '\n');
  if (!check_path(path)) return;
  const PathReadings readings(path);
  any_reading(readings.habits(), [&](unsigned reading) {
    const std::string decoded = percent_decode(readings.under(reading)) + '/';
    // A plain "/./" is accepted, since the rules read the path both with it and without.
    const bool keeps_dots = (readings.habits() & ~reading & PathReadings::drops_single_dots) != 0;
    require(decoded.find("/../") == std::string::npos && (keeps_dots || decoded.find("/./") == std::string::npos) &&
                decoded.find('\0') == std::string::npos,
            "a reading of an accepted path has a dot segment or a NUL");
    return false;
  });
  // An expression is RE2's to parse, and may take long to compile.
  if (!text.starts_with('/')) return;
  const Result<PathPattern> pattern = PathPattern::parse(text);
  if (!pattern) return;
  require(!pattern->surely_matches(readings) || pattern->possibly_matches(readings), "a deny misses what an allow has");
  require(text != path || text.find('*') != std::string_view::npos || pattern->surely_matches(readings),
          "a path does not match itself");
}

void check_units(std::string_view text) {
  using namespace loader;
  using namespace std::chrono;
  if (const auto count = parse_count(text)) require(parse_count(std::to_string(*count)) == count, "a count changed");
  if (const auto time = parse_duration(text)) {
    require(*time >= 1ms && *time <= days(366), "a duration is out of range");
    require(parse_duration(fmt::format("{}ms", *time / 1ms)) == time, "a duration changed");
  }
  if (const auto size = parse_size(text)) {
    require(*size > 0 && parse_size(std::to_string(*size)) == size, "a size changed");
  }
  for (const std::optional<Rate>& rate : {parse_rate(text), parse_budget(text)}) {
    require(!rate || (rate->period >= 1s && rate->period <= days(366)), "a period is out of range");
  }
  // The first and last day may leave the range once their offset is applied.
  if (const auto time = parse_iso_time(text); time && *time >= WallTime() && *time < sys_days(2200y / 1 / 1)) {
    require(parse_iso_time(format_iso_time(*time)) == floor<seconds>(*time), "a time changed");
  }
}

void check_encodings(std::string_view bytes) {
  require(percent_decode(percent_encode(bytes)) == bytes, "percent encoding changed the bytes");
  require(percent_decode(bytes).size() <= bytes.size(), "decoding added bytes");
  require(base64_decode(base64_encode(bytes)) == bytes, "base64 changed the bytes");
  if (const std::optional<std::string> ours = base64_decode(bytes)) {
    std::string theirs(bytes.size(), '\0');
    const int size =
        EVP_DecodeBlock(reinterpret_cast<unsigned char*>(theirs.data()),
                        reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
    require(size >= std::ssize(*ours) && theirs.starts_with(*ours), "OpenSSL decodes this base64 differently");
  }
  std::string quoted;
  append_json_string(quoted, bytes);
  require(std::ranges::all_of(quoted, [](char c) { return c >= ' ' && c <= '~'; }), "JSON is not printable");
  require((boost::json::parse(quoted).as_string() == bytes) == is_utf8(bytes), "Boost.JSON reads other text");
}

void check_query(std::string_view target) {
  const std::string with_ours = credentials::with_query_parameter(target, "key", "ours");
  std::string_view query = with_ours;
  require(take_until(query, '?') == target.substr(0, target.find('?')), "the path changed");
  while (query != "key=ours") {
    require(!query.empty(), "our parameter is not the last");
    std::string_view parameter = take_until(query, '&');
    require(percent_decode(take_until(parameter, '=')) != "key", "the client's parameter stayed");
  }

  http::RequestHead request;
  request.method = "GET";
  request.host = "a.test";
  request.target = '/' + std::string(target);
  credentials::aws::remove_signature(request);
  require(
      request.target.find("&X-Amz-Signature=") == std::string::npos || request.path().find('&') != std::string::npos,
      "the client's signature stayed");
  credentials::aws::sign(request, "payload", {"id", "key", ""}, {"r", target.size() % 2 == 0 ? "s3" : "sts"}, {});
  require(request.fields.find("Authorization").has_value(), "a request was not signed");
}

void check_codings(std::string_view list) {
  http::Fields fields;
  fields.add("Accept-Encoding", list);
  http::codings::offer_only_readable(fields, "Accept-Encoding");
  for (std::string_view kept = fields.find("Accept-Encoding").value_or(""); !kept.empty();) {
    std::string_view offer = take_until(kept, ',');
    http::Fields answer;
    answer.add("Content-Encoding", take_until(offer, ';'));
    require(http::codings::coding_in(answer, "Content-Encoding").has_value(), "an unreadable coding is offered");
  }
}

void check_grpc(std::string_view body) {
  http::GrpcFraming whole;
  http::GrpcFraming cut;
  whole.advance(body);
  for (const char& byte : body) cut.advance({&byte, 1});
  require(cut.payload_left() == whole.payload_left() && cut.is_between_messages() == whole.is_between_messages(),
          "the cuts matter");
  std::uint64_t end = 0;
  while (end + 5 <= body.size()) {
    std::uint64_t size = 0;
    for (const char byte : body.substr(end + 1, 4)) size = size * 256 + static_cast<unsigned char>(byte);
    end += 5 + size;
  }
  require(whole.is_between_messages() == (end == body.size()), "a message ends elsewhere");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static constexpr std::array checks{check_host,      check_address, check_url,     check_paths, check_units,
                                     check_encodings, check_query,   check_codings, check_grpc};
  if (size == 0 || data[0] < '0' || data[0] >= '0' + checks.size()) return 0;
  checks.at(data[0] - '0')({reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
