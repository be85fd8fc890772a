#include "proxy/credentials/injection.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "proxy/credentials/secret_reader.hpp"

namespace penstock::credentials {
namespace {

constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; }

Secret prefixed(std::string prefix, const Secret& secret) { return seal(std::move(prefix += secret.reveal())); }

Secret formatted(std::string_view format, const Secret& secret) {
  constexpr std::string_view marker = "{secret}";
  std::string value;
  value.reserve(format.size() + secret.size());  // Growing would leave an unwiped copy behind.
  for (auto at = format.find(marker); at != std::string_view::npos; at = format.find(marker)) {
    value.append(format.substr(0, at)).append(secret.reveal());
    format.remove_prefix(at + marker.size());
  }
  return seal(std::move(value += format));
}

}  // namespace

bool fits_in_a_field(const Secret& secret) { return std::ranges::none_of(secret.reveal(), is_control); }

Result<Injection> make_injection(const policy::Injection& how, const Secret& secret) {
  if (!fits_in_a_field(secret)) {
    return Error{Reason::bad_configuration,
                 "holds a line break or another control character; it must be the secret alone, on one line"};
  }
  using Kind = policy::Injection::Kind;
  switch (how.kind) {
    case Kind::header:
      return Injection{Injection::Place::header, how.name, formatted(how.format, secret)};
    case Kind::basic: {
      const Secret login = seal(base64_encode(prefixed(how.name + ':', secret).reveal()));
      return Injection{Injection::Place::header, "Authorization", prefixed("Basic ", login), login};
    }
    case Kind::query: {
      const Secret escaped = seal(percent_encode(secret.reveal()));
      if (escaped.size() == secret.size()) return Injection{Injection::Place::query, how.name, secret};
      return Injection{Injection::Place::query, how.name, escaped, escaped};
    }
    case Kind::sigv4:
      return Injection{Injection::Place::signature, {}, secret};
    case Kind::bearer:
      break;
  }
  return Injection{Injection::Place::header, "Authorization", prefixed("Bearer ", secret)};
}

}  // namespace penstock::credentials
