#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/protocols/model/reply.hpp"

namespace penstock::protocols {

/// Splits a reply's body into its JSON messages, each as soon as it is whole, and frames them again.
class ReplyFraming {
 public:
  /// `json` is one object, or an array of them that Gemini sends bit by bit.
  enum class Format { json, event_stream };

  struct Piece {
    std::string written;
    std::string message;  // Empty for what lies between messages.
  };

  explicit ReplyFraming(Format format) : format_(format) {}

  /// Takes the bytes of the next piece off `input`. Gives nothing if it is not whole yet.
  std::optional<Piece> next(std::string_view& input);
  /// At the end of the body: a piece that never became whole.
  Piece rest();
  std::size_t held() const { return held_.size(); }

  /// What goes out in the piece's place.
  std::string frame(const Piece& piece, const ReplyReader::Outcome& outcome) const;

 private:
  std::optional<Piece> next_event(std::string_view& input);
  std::optional<Piece> next_object(std::string_view& input);

  Format format_;
  std::string held_;
  std::size_t line_start_ = 0;  // In held_.
  std::size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool is_in_array_ = false;
};

}  // namespace penstock::protocols
