#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

constexpr std::uint16_t default_port = 6379;

// No message repeats the URL, in case it holds a password.
Store read_store_url(const Node& node) {
  constexpr std::string_view form = "write it as redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS";
  std::string_view rest = read_text(node, "a URL");
  const std::string scheme = lower_case(take_until(rest, ':'));
  const bool tls = scheme == "rediss" || scheme == "valkeys";
  if ((!tls && scheme != "redis" && scheme != "valkey") || !rest.starts_with("//")) {
    fail(node.position, "this is not the URL of a store", form);
  }
  rest.remove_prefix(2);

  std::string_view user;
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
  }
  if (user.find(':') != std::string_view::npos) {
    fail(node.position, "the store's URL cannot hold a password", "write {url: URL, password: {env: NAME}}");
  }
  if (rest.find('?') != std::string_view::npos) fail(node.position, "the store's URL takes no options", form);
  Result<Authority> authority = Authority::parse(take_until(rest, '/'), default_port);
  if (!authority) fail(node.position, "the store's URL has no valid host and port", form);
  const std::optional<std::uint64_t> database = rest.empty() ? 0 : parse_unsigned(rest);
  if (!database) fail(node.position, "the store's database is not a number", form);
  return {std::move(*authority), tls, percent_decode(user), std::nullopt, *database};
}

Store read_store_fields(const Node& node, const Context& context) {
  const Fields fields(node, "store", {"url", "password"});
  Store store = read_store_url(fields.need("url", "redis://127.0.0.1:6379"));
  if (const Node* password = fields.find("password")) store.password = read_secret_ref(*password, "password", context);
  return store;
}

}  // namespace

Store read_store(const Node& node, const Context& context) {
  Store store = node.is_scalar() ? read_store_url(node) : read_store_fields(node, context);
  if (!store.user.empty() && !store.password) {
    fail(node.position, "the store's user needs a password", "write {url: URL, password: {env: NAME}}");
  }
  return store;
}

}  // namespace penstock::policy::loader
