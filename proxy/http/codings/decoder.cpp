#include "proxy/http/codings/decoder.hpp"

#include <fmt/format.h>

#include "proxy/http/codings/libraries.hpp"

namespace penstock::http::codings {

Result<std::span<char>> Decoder::decode(std::string_view& input, std::span<char> room) {
  const std::size_t offered = input.size();
  const Result<Step> done = step(input, room);
  if (!done) return done.error();
  taken_ += offered - input.size();
  decoded_ += done->size;
  has_output_ = done->size == room.size();
  if (!has_output_ && !done->keeps_input) settled_ = taken_;
  if (decoded_ > free_expansion + max_expansion * taken_) {
    return unreadable(fmt::format("it expands to more than {} times its size", max_expansion));
  }
  return room.first(done->size);
}

Error Decoder::unreadable(std::string_view why) { return {Reason::unscannable_body, std::string(why)}; }

std::unique_ptr<Decoder> make_decoder(Coding coding) {
  if (coding == Coding::brotli) return make_brotli_decoder();
  if (coding == Coding::zstd) return make_zstd_decoder();
  return make_zlib_decoder(coding);
}

}  // namespace penstock::http::codings
