#pragma once

#include <span>
#include <string_view>

// Files from configs/, which presets.cmake compiles in.
namespace penstock::policy::loader {

struct EmbeddedPreset {
  std::string_view name;
  std::string_view text;

  /// The first line, which is a comment.
  std::string_view summary() const { return text.substr(2, text.find('\n') - 2); }
};

std::span<const EmbeddedPreset> embedded_presets();
std::string_view embedded_default_policy();
std::string_view embedded_policy_schema();

}  // namespace penstock::policy::loader
