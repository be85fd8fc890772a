#include "proxy/pipeline/record/body_sample.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "proxy/http/codings/decoder.hpp"

namespace penstock::pipeline {
namespace {

using http::codings::Coding;

// The most that a detector needs to see of one key.
constexpr std::size_t min_margin = 8 * 1024;
// zstd gives nothing of a block until it has all of it.
constexpr std::size_t largest_coded_block = 132 * 1024;

/// A secret may have begun in the last word of an unfinished text, and half of one would get past the mask.
std::size_t size_without_last_word(std::string_view text, std::size_t longest_word) {
  const std::size_t word_start = text.find_last_of(" \t\r\n") + 1;
  return std::max(word_start, text.size() - std::min(text.size(), longest_word));
}

std::size_t start_of_character(std::string_view text, std::size_t at) {
  const auto continues = [&] { return (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80; };
  for (int steps = 0; steps < 3 && at > 0 && at < text.size() && continues(); ++steps) --at;
  return at;
}

}  // namespace

BodySample::BodySample(http::Source& source, const http::Head& head, std::size_t max_body,
                       const redaction::Matcher& secrets)
    : source_(source),
      coding_(http::codings::coding_in(head.fields, "Content-Encoding")),
      max_body_(max_body),
      margin_(std::max(min_margin, secrets.longest_match())) {}

net::Task<Result<http::Chunk>> BodySample::read() {
  Result<http::Chunk> chunk = co_await source_.read();
  if (!chunk) co_return chunk;
  const std::size_t room = max_body_ + margin_ + (coding_ == Coding::identity ? 0 : largest_coded_block) - kept_.size();
  kept_ += chunk->text().substr(0, room);
  overflowed_ = overflowed_ || chunk->data.size() > room;
  ended_ = chunk->last;
  if (ended_) trailers() = std::move(source_.trailers());
  co_return chunk;
}

std::optional<BodySample::Text> BodySample::decoded() const {
  const bool has_all = ended_ && !overflowed_;
  if (!coding_) return std::nullopt;
  if (coding_ == Coding::identity) return Text{kept_, has_all};

  const auto decoder = http::codings::make_decoder(*coding_);
  std::string bytes(max_body_ + margin_, '\0');
  std::span<char> room(bytes);
  for (std::string_view input = kept_; !room.empty() && (!input.empty() || decoder->has_output());) {
    const Result<std::span<char>> filled = decoder->decode(input, room);
    if (!filled) return std::nullopt;
    room = room.subspan(filled->size());
  }
  const bool is_whole = has_all && !room.empty() && decoder->is_complete();
  bytes.resize(bytes.size() - room.size());
  return Text{std::move(bytes), is_whole};
}

void BodySample::append_to(std::string& out, std::string_view opening, const redaction::Matcher& secrets) const {
  if (kept_.empty()) return;
  out += opening;
  constexpr std::string_view binary = R"({"binary":true})";
  const std::optional<Text> text = decoded();
  if (!text) {
    out += binary;
    return;
  }
  const std::string_view bytes = text->bytes;
  const std::size_t safe_size = text->is_whole ? bytes.size() : size_without_last_word(bytes, margin_);
  const std::size_t size = start_of_character(bytes, std::min(safe_size, max_body_));
  if (redaction::find_binary_byte(bytes.substr(0, max_body_)) != std::string_view::npos ||
      !is_utf8(bytes.substr(0, size))) {
    out += binary;
    return;
  }
  out += R"({"text":)";
  append_json_string(out, secrets.masked_for_log(bytes).substr(0, size));
  out += text->is_whole && size == bytes.size() ? "}" : R"(,"truncated":true})";
}

}  // namespace penstock::pipeline
