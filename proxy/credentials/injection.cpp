#include "proxy/credentials/injection.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "policy/rules/credentials/injection_format.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::credentials {
namespace {

constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; }

Secret prefixed(std::string prefix, const Secret& secret) { return seal(std::move(prefix += secret.reveal())); }

Secret formatted(std::string_view format, const Secret& secret) {
  std::string value;
  value.reserve(format.size() + secret.size());  // Growing would leave an unwiped copy behind.
  for (auto at = format.find(policy::secret_marker); at != std::string_view::npos;
       at = format.find(policy::secret_marker)) {
    value.append(format.substr(0, at)).append(secret.reveal());
    format.remove_prefix(at + policy::secret_marker.size());
  }
  return seal(std::move(value += format));
}

/// Telegram's tokens have a colon and Slack's have slashes, which those servers want as they are.
Secret for_a_path(const Secret& secret) {
  std::string escaped;
  escaped.reserve(3 * secret.size());
  for (const char& c : secret.reveal())
    escaped += c == ':' || c == '/' || c == '@' ? std::string(1, c) : percent_encode({&c, 1});
  return seal(std::move(escaped));
}

Injection escaped_as(Injection injection, const Secret& secret) {
  if (injection.value.size() != secret.size()) injection.encoded = injection.value;
  return injection;
}

}  // namespace

bool fits_in_a_field(const Secret& secret) { return std::ranges::none_of(secret.reveal(), is_control); }

Result<Injection> make_injection(const policy::Injection& how, const Secret& secret) {
  using Kind = policy::Injection::Kind;
  if (how.kind != Kind::client_certificate && !fits_in_a_field(secret)) {
    return Error{Reason::bad_configuration,
                 "holds a line break or another control character; it must be the secret alone, on one line"};
  }
  switch (how.kind) {
    case Kind::header:
      return Injection{Injection::Place::header, how.name, formatted(how.format, secret)};
    case Kind::basic: {
      const Secret login = seal(base64_encode(prefixed(how.name + ':', secret).reveal()));
      return Injection{Injection::Place::header, "Authorization", prefixed("Basic ", login), login};
    }
    case Kind::query:
      return escaped_as({Injection::Place::query, how.name, seal(percent_encode(secret.reveal()))}, secret);
    case Kind::path:
      return escaped_as({Injection::Place::path, {}, for_a_path(secret)}, secret);
    case Kind::client_certificate:
      return Injection{Injection::Place::handshake, {}, Secret("")};
    case Kind::sigv4:
      return Injection{Injection::Place::signature, {}, secret};
    case Kind::bearer:
      break;
  }
  return Injection{.place = Injection::Place::header,
                   .name = "Authorization",
                   .value = prefixed("Bearer ", secret),
                   .password = secret};
}

}  // namespace penstock::credentials
