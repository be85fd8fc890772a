#pragma once

#include <span>
#include <string_view>

// Files from configs/, which presets.cmake compiles in.
namespace penstock::policy::loader {

struct EmbeddedPreset {
  std::string_view name;
  std::string_view text;
};

std::span<const EmbeddedPreset> embedded_presets();
std::string_view embedded_default_policy();

}  // namespace penstock::policy::loader
