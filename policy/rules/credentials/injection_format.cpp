#include "policy/rules/credentials/injection_format.hpp"

namespace penstock::policy {

std::optional<KeyPlace> find_key_place(const Injection& how, std::string_view path) {
  const std::string_view format = how.format;
  const std::size_t start = format.find(secret_marker);
  const std::size_t found = path.find(credential_placeholder, start);
  if (!path.starts_with(format.substr(0, start)) || found == std::string_view::npos) return std::nullopt;
  const std::size_t end = found + credential_placeholder.size();
  // A client that checks a key's shape may need something before the placeholder, as in 1:penstock-placeholder.
  if (path.find('/', start) < end) return std::nullopt;
  const std::string_view after = format.substr(start + secret_marker.size());
  const std::string_view rest = path.substr(end);
  const bool goes_on = after.empty() ? rest.empty() || rest.starts_with('/') : rest.starts_with(after);
  return goes_on ? std::optional(KeyPlace{start, end - start}) : std::nullopt;
}

std::string path_with_placeholder(const Injection& how) {
  return std::string(how.format).replace(how.format.find(secret_marker), secret_marker.size(), credential_placeholder);
}

}  // namespace penstock::policy
