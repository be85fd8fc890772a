#include "policy/loader/unsupported.hpp"

#include <fmt/core.h>

#include "policy/types/text.hpp"

namespace penstock::policy::loader {
namespace {

struct Reserved {
  std::string_view place;  // As given to Fields or read_choice.
  std::string_view words;
};

// A line for each feature: remove it when the feature is built.
constexpr Reserved reserved[] = {
    {"rule", "git"},
    {"rule", "mcp"},
    {"rule", "graphql"},
    {"rule", "approval"},
    {"preset", "docker-hub huggingface github-read anthropic openai claude-code codex"},
    {"server", "approval_timeout"},
    {"webhook event", "approval"},
};

}  // namespace

void refuse_if_unsupported(std::string_view place, std::string_view word, Position position) {
  for (const Reserved& line : reserved) {
    if (line.place != place) continue;
    for (std::string_view rest = line.words; !rest.empty();) {
      if (const std::string_view name = take_until(rest, ' '); equals_ignoring_case(name, word)) {
        fail(position, fmt::format("this version of penstock does not support '{}' ({})", name, place), "remove it");
      }
    }
  }
}

}  // namespace penstock::policy::loader
