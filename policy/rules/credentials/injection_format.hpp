#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "policy/rules/credentials/credential.hpp"

namespace penstock::policy {

/// Stands for the secret in Injection::format.
inline constexpr std::string_view secret_marker = "{secret}";

/// For `inject: {path: FORMAT}`, where the client writes the placeholder and the proxy puts the secret in its place.
struct KeyPlace {
  std::size_t start;
  std::size_t size;
};

/// Unset if the path does not start as the format says. It could then hold somebody else's key.
std::optional<KeyPlace> find_key_place(const Injection& how, std::string_view path);

/// How a client must start its paths.
std::string path_with_placeholder(const Injection& how);

}  // namespace penstock::policy
