#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/protocols/json_view.hpp"

namespace penstock::protocols {

/// Where a value stands in a document.
struct JsonPlace {
  std::string_view key() const { return path.substr(path.rfind('/') + 1); }
  /// The path of the object that has the key.
  std::string_view parent() const { return path.substr(0, path.size() - std::min(path.size(), key().size() + 1)); }

  /// The loose keys that lead to it, joined by slashes. Arrays do not show, since Gemini takes one item for a list.
  std::string_view path;
  /// Where each object around it begins, the outermost first.
  std::span<const char* const> objects;
};

/// Sees every value once, so a key that is repeated cannot hide one. The texts are as written, in the document.
class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;
  /// Before its value. The place ends in it.
  virtual void key(const JsonPlace& /*place*/, std::string_view /*text*/) {}
  /// A string, a number, a boolean or null.
  virtual void scalar(const JsonPlace& place, std::string_view text) = 0;
  /// After its members.
  virtual void object(const JsonPlace& place, std::string_view text) = 0;
};

/// One pass, whatever the depth. Fails where JsonView::parse would, and the visitor has then seen only a part. Boost's
/// parser decodes every string, which on source code costs more than all the rest of a call.
Status walk(std::string_view document, JsonVisitor& visitor);

/// The decoded text of a scalar. Empty unless it is a valid string.
std::string string_in(std::string_view scalar);

/// Puts `replacement` in place of `old`, which is a part of some text.
struct TextEdit {
  std::string_view old;
  std::string replacement;
};

/// The edits may be in any order. One that overlaps an earlier one is left out.
std::string edited(std::string_view text, std::vector<TextEdit> edits);

}  // namespace penstock::protocols
