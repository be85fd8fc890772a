#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "policy/yaml/mistake.hpp"

namespace penstock::policy::loader {

constexpr std::size_t max_policy_bytes = std::size_t{16} << 20;

/// A YAML value. An alias is the node that it names, so nodes are shared, but never in a cycle.
struct Node {
  enum class Kind { null, scalar, list, map };
  struct Entry {
    const Node* key;  // A scalar.
    const Node* value;
  };

  Kind kind = Kind::null;
  Position position;
  std::string text;
  std::vector<const Node*> items;
  std::vector<Entry> entries;  // Merge keys are applied, and no key repeats.

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }
};

/// The value on one line, the same whatever its layout, quoting and order of keys.
std::string canonical_text(const Node& node);

/// One YAML or JSON document, which owns its nodes. With aliases expanded it has at most 2,000,000 nodes and 64 MiB of
/// text, nested 64 deep. Scalars stay text: nothing is taken for a number or a boolean until a reader asks.
class Document {
 public:
  /// Throws Mistake.
  explicit Document(std::string_view bytes);
  Document(const Document&) = delete;

  const Node& root() const { return nodes_.front(); }

 private:
  std::deque<Node> nodes_;
};

}  // namespace penstock::policy::loader
