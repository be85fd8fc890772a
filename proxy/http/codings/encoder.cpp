#include "proxy/http/codings/encoder.hpp"

#include "proxy/http/codings/libraries.hpp"

namespace penstock::http::codings {

std::unique_ptr<Encoder> make_encoder(Coding coding, std::uint64_t size) {
  if (coding == Coding::brotli) return make_brotli_encoder();
  if (coding == Coding::zstd) return make_zstd_encoder(size);
  return make_zlib_encoder(coding);
}

}  // namespace penstock::http::codings
