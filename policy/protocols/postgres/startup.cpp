#include "policy/protocols/postgres/startup.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::protocols::postgres {
namespace {

using Kind = Startup::Kind;

constexpr std::size_t head_size = 8;
constexpr std::uint32_t cancel_code = 80877102, tls_code = 80877103, gss_code = 80877104;
constexpr std::uint32_t major_version = 3;
constexpr std::size_t shortest_key = 8, longest_key = 260;
// The server cuts a longer name, and would open a database other than the one that was judged.
constexpr std::size_t max_name_size = 63;

Error malformed(std::string_view why) {
  return {Reason::bad_request, fmt::format("this is not a PostgreSQL start-up packet: {}", why)};
}

Status read_parameters(std::string_view rest, Startup& startup) {
  std::set<std::string_view> names;
  std::string_view user;
  while (!rest.starts_with('\0')) {
    const std::string_view name = take_until(rest, '\0');
    if (rest.find('\0') == std::string_view::npos) return malformed("a parameter is cut short");
    const std::string_view value = take_until(rest, '\0');
    if (!names.insert(name).second) return malformed("a parameter is repeated");
    if (name == "user") {
      user = value;
    } else if (name == "database") {
      startup.database = value;
    } else {
      startup.parameters.emplace_back(name, value);
    }
  }
  if (rest.size() != 1) return malformed("bytes follow its last parameter");
  if (startup.database.empty()) startup.database = user;
  if (startup.database.empty() || startup.database.size() > max_name_size) {
    return Error{Reason::bad_request, "name a database, in 63 bytes at most"};
  }
  return {};
}

/// As the server splits `options`: at white space, with a backslash before any character that is meant as it is.
std::vector<std::string> words_of(std::string_view options) {
  std::vector<std::string> words(1);
  for (std::size_t at = 0; at < options.size(); ++at) {
    if (std::string_view(" \t\n\v\f\r").find(options[at]) != std::string_view::npos) {
      words.emplace_back();
    } else {
      if (options[at] == '\\') ++at;
      words.back() += options.substr(at, 1);
    }
  }
  std::erase(words, "");
  return words;
}

Status check_setting(std::string_view written) {
  std::string name = lower_case(written);
  std::ranges::replace(name, '-', '_');
  if (name != "role" && name != "session_authorization" && name != "replication" && name != "user" &&
      name != "database" && name != "options")
    return {};
  return Error{Reason::operation_not_allowed, name == "replication"
                                                  ? "replication is not allowed"
                                                  : fmt::format("`{}` cannot be set as a connection starts", name)};
}

Status check_options(std::string_view options) {
  const std::vector<std::string> words = words_of(options);
  for (std::size_t index = 0; index < words.size(); ++index) {
    std::string_view setting = words[index];
    const bool is_setting = setting.starts_with("-c") || setting.starts_with("--");
    if (is_setting)
      setting = setting == "-c" && index + 1 < words.size() ? std::string_view(words[++index]) : setting.substr(2);
    if (!is_setting || setting.find('=') == std::string_view::npos) {
      return Error{Reason::operation_not_allowed, "`options` may hold only settings, as in -c search_path=app"};
    }
    if (Status allowed = check_setting(take_until(setting, '=')); !allowed) return allowed;
  }
  return {};
}

}  // namespace

std::uint32_t number_at(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

std::string number_bytes(std::size_t number) {
  return {static_cast<char>(number >> 24U), static_cast<char>(number >> 16U), static_cast<char>(number >> 8U),
          static_cast<char>(number)};
}

bool starts_like_postgres(std::string_view bytes) {
  if (bytes.size() < head_size || number_at(bytes) > max_startup_size) return false;
  const std::uint32_t code = number_at(bytes.substr(4));
  return code >> 16U == major_version || code == tls_code || code == gss_code;
}

Result<std::optional<Startup>> parse_startup(std::string_view bytes) {
  Startup startup{.size = number_at(bytes)};
  if (bytes.size() < 4) return std::optional<Startup>();
  if (startup.size < head_size || startup.size > max_startup_size)
    return malformed("its length is not from 8 to 10,000 bytes");
  if (bytes.size() < startup.size) return std::optional<Startup>();
  const std::uint32_t code = number_at(bytes.substr(4));
  const std::string_view rest = bytes.substr(head_size, startup.size - head_size);
  if (code == tls_code || code == gss_code) {
    if (!rest.empty()) return malformed("a request for encryption has a body");
    startup.kind = code == tls_code ? Kind::tls : Kind::gss;
  } else if (code == cancel_code) {
    if (rest.size() < shortest_key || rest.size() > longest_key) return malformed("its cancel key has the wrong size");
    startup.kind = Kind::cancel;
    startup.cancel_key = rest;
  } else if (code >> 16U != major_version) {
    return malformed("its protocol's version is not 3");
  } else if (Status read = read_parameters(rest, startup); !read) {
    return read.error();
  } else {
    startup.version = code;
  }
  return std::optional(std::move(startup));
}

Status check_parameters(const Startup& startup) {
  for (const auto& [name, value] : startup.parameters) {
    const bool is_off = name == "replication" && (value == "false" || value == "off" || value == "no" || value == "0");
    if (Status allowed = is_off ? Status() : name == "options" ? check_options(value) : check_setting(name); !allowed)
      return allowed;
  }
  return {};
}

std::string write_startup(const Startup& startup, std::string_view user) {
  std::string body = startup.kind == Kind::session  ? number_bytes(startup.version)
                     : startup.kind == Kind::cancel ? number_bytes(cancel_code) + startup.cancel_key
                                                    : number_bytes(startup.kind == Kind::tls ? tls_code : gss_code);
  if (startup.kind == Kind::session) {
    const auto add = [&](std::string_view name, std::string_view value) {
      body.append(name).append(1, '\0').append(value).append(1, '\0');
    };
    add("user", user);
    add("database", startup.database);
    for (const auto& [name, value] : startup.parameters) add(name, value);
    body += '\0';
  }
  return number_bytes(body.size() + 4) + body;
}

}  // namespace penstock::protocols::postgres
