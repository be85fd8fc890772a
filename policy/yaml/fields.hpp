#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/base/error.hpp"
#include "policy/yaml/document.hpp"

// The shapes of a policy: mappings, lists and words. All of these throw Mistake.
namespace penstock::policy::loader {

/// A mapping that has no key but the given ones. Nothing at all counts as an empty mapping.
class Fields {
 public:
  /// `place` names the mapping in messages.
  Fields(const Node& node, std::string_view place, const std::vector<std::string_view>& keys);

  /// Null if the key is absent.
  const Node* find(std::string_view key) const;
  const Node& need(std::string_view key, std::string_view example) const;
  /// Fails if any of the keys is present: "'KEY' WHY; FIX".
  void forbid(const std::vector<std::string_view>& keys, std::string_view why, std::string_view fix) const;

 private:
  const Node::Entry* entry(std::string_view key) const;

  const Node& node_;
  std::string_view place_;
};

/// A mapping whose keys are names that the operator chooses.
const std::vector<Node::Entry>& read_named(const Node& node, std::string_view place);

/// One value counts as a list of one, nothing as an empty list, and a list within a list as its items.
std::vector<const Node*> read_list(const Node& node);
/// For a list whose absence means "all" or a default, so that an empty one must not.
std::vector<const Node*> read_filled_list(const Node& node, std::string_view key);

/// Trimmed, not empty and on one line. `expected` is, for example, "a host".
std::string_view read_text(const Node& node, std::string_view expected);

bool read_bool(const Node& node);
/// The index of the word, which may be in any letter case.
std::size_t read_choice(const Node& node, std::string_view place, const std::vector<std::string_view>& words);

/// Fails with a parser's own message, or with `what` if that message could show a secret.
[[noreturn]] void fail_to_parse(const Node& node, const Error& error, std::string_view what, std::string_view fix);

template <class T>
T parsed(const Node& node, Result<T> result, std::string_view what, std::string_view fix) {
  if (!result) fail_to_parse(node, result.error(), what, fix);
  return std::move(*result);
}

}  // namespace penstock::policy::loader
