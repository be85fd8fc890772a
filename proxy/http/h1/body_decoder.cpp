#include "proxy/http/h1/body_decoder.hpp"

#include <algorithm>
#include <cstring>

namespace penstock::http::h1 {
namespace {

constexpr std::size_t max_chunk_line = 4096;

Error bad_chunk(std::string_view what) { return {Reason::bad_request, "bad chunked body: " + std::string(what)}; }

bool is_control(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f'; }

}  // namespace

BodyDecoder::BodyDecoder(Framing framing, std::uint64_t length, Sender sender)
    : remaining_(length), sender_(sender), trailer_finder_(sender) {
  if (framing == Framing::length) state_ = State::counted;
  if (framing == Framing::chunked) state_ = State::chunk_size;
  if (framing == Framing::until_close) state_ = State::until_close;
}

std::span<char> BodyDecoder::take_data(net::Buffer& input, State after) {
  const std::span<char> data = input.take(std::min<std::uint64_t>(remaining_, input.size()));
  remaining_ -= data.size();
  if (remaining_ == 0) state_ = after;
  return data;
}

Result<bool> BodyDecoder::read_chunk_size(net::Buffer& input) {
  const std::size_t end = input.view().substr(0, max_chunk_line).find('\n');
  if (end == std::string_view::npos) {
    if (input.size() >= max_chunk_line) return bad_chunk("a size line is over 4 KiB");
    return false;
  }
  std::string_view line = input.view().substr(0, end);
  if (!line.ends_with('\r')) return bad_chunk("a size line ends without CR");
  line.remove_suffix(1);
  if (std::any_of(line.begin(), line.end(), is_control)) return bad_chunk("a size line has a control character");
  // Extensions are dropped. White space may stand only before one (RFC 9112 7.1.1), though some servers pad a size.
  std::string_view digits = line.substr(0, line.find(';'));
  if (digits.size() < line.size() || sender_ == Sender::upstream)
    digits = digits.substr(0, digits.find_last_not_of(" \t") + 1);
  const std::optional<std::uint64_t> size = parse_unsigned(digits, 16);
  if (!size) return bad_chunk("a size is not a hexadecimal number");
  input.take(end + 1);
  remaining_ = *size;
  state_ = remaining_ > 0 ? State::chunk_data : State::trailers;
  return true;
}

Result<bool> BodyDecoder::read_chunk_end(net::Buffer& input) {
  if (input.size() < 2) return false;
  if (!input.view().starts_with("\r\n")) return bad_chunk("a chunk is longer than its size says");
  input.take(2);
  state_ = State::chunk_size;
  return true;
}

Result<bool> BodyDecoder::read_trailers(net::Buffer& input, Fields& trailers) {
  const Result<std::size_t> size = trailer_finder_.find_end(input.view());
  if (!size)
    return Error{size.error().reason, "bad trailers: " + size.error().message, size.error().status == 0 ? 0 : 431};
  if (*size == 0) return false;
  Result<Fields> parsed = parse_trailers(input.view().substr(0, *size), sender_);
  if (!parsed) return parsed.error();
  trailers = std::move(*parsed);
  input.take(*size);
  state_ = State::done;
  return true;
}

Result<Chunk> BodyDecoder::decode(net::Buffer& input, Fields& trailers) {
  if (state_ == State::until_close) return Chunk{input.take(input.size())};
  std::span<char> data;
  if (state_ == State::counted) data = take_data(input, State::done);
  while (!done() && !input.empty()) {
    if (state_ == State::chunk_data) {
      const std::span<char> more = take_data(input, State::chunk_end);
      if (!data.empty()) std::memmove(data.data() + data.size(), more.data(), more.size());
      data = data.empty() ? more : std::span(data.data(), data.size() + more.size());
      continue;
    }
    const Result<bool> advanced = state_ == State::chunk_size  ? read_chunk_size(input)
                                  : state_ == State::chunk_end ? read_chunk_end(input)
                                                               : read_trailers(input, trailers);
    if (!advanced) return advanced.error();
    if (!*advanced) break;
  }
  return Chunk{data, done()};
}

bool BodyDecoder::end_input() {
  if (state_ == State::until_close) state_ = State::done;
  return done();
}

}  // namespace penstock::http::h1
