#pragma once

// Private to this folder: one pair of functions for each library.

#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/codings/encoder.hpp"

namespace penstock::http::codings {

inline constexpr std::size_t encoder_step_size = 16 * 1024;

std::unique_ptr<Decoder> make_zlib_decoder(Coding coding);
std::unique_ptr<Encoder> make_zlib_encoder(Coding coding);

std::unique_ptr<Decoder> make_brotli_decoder();
std::unique_ptr<Encoder> make_brotli_encoder();

std::unique_ptr<Decoder> make_zstd_decoder();
std::unique_ptr<Encoder> make_zstd_encoder(std::uint64_t size);

}  // namespace penstock::http::codings
