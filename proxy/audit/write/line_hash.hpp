#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "policy/base/error.hpp"

struct evp_md_ctx_st;
struct evp_mac_ctx_st;

// What the writer of a log and its readers must agree on. docs/reference/audit.md describes the format.
namespace penstock::audit {

/// How each line of format version 1 begins.
inline constexpr std::string_view line_opening = R"({"v":1,"seq":)";

/// A line's hash as the next line's "prev" holds it. The default is that of a chain's first line.
struct LineHash {
  LineHash() { digits.fill('0'); }

  std::string_view text() const { return {digits.data(), digits.size()}; }

  std::array<char, 64> digits;
};

/// The chain's hash: SHA-256, or HMAC-SHA-256 with a key. For one thread at a time.
class LineHasher {
 public:
  /// An empty key is none.
  static Result<LineHasher> create(std::string_view key);

  /// `line` is without its newline.
  LineHash hash_of(std::string_view line) { return hash({}, line); }
  /// The "torn" of a `recovered` record: the link to the last whole line, extended by each torn line in turn.
  LineHash extend(const LineHash& so_far, std::string_view torn_line) { return hash(so_far.text(), torn_line); }

 private:
  LineHasher();

  LineHash hash(std::string_view first, std::string_view second);

  // One of the two is set.
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> plain_;
  std::unique_ptr<evp_mac_ctx_st, void (*)(evp_mac_ctx_st*)> keyed_;
};

/// Whether a line that is not whole is what a crash can leave: its first bytes, and zeros where the rest was lost.
bool is_torn(std::string_view line);

/// The "prev" of a whole line. Nothing for a line that is torn, or is no record at all.
std::optional<std::string_view> prev_of(std::string_view line);

}  // namespace penstock::audit
