#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "proxy/http/codings/coding.hpp"

namespace penstock::http::codings {

/// Encodes one body, at a fast setting. No I/O.
class Encoder {
 public:
  /// A generous estimate, for every coding.
  static constexpr std::size_t footprint = std::size_t{8} << 20U;

  Encoder() = default;
  Encoder(const Encoder&) = delete;
  virtual ~Encoder() = default;

  /// Appends to `out`. False if the library failed.
  [[nodiscard]] virtual bool encode(std::string_view text, bool last, std::string& out) = 0;
};

/// Not for identity. `size` is that of the whole text: some zstd readers refuse a frame that does not state it.
std::unique_ptr<Encoder> make_encoder(Coding coding, std::uint64_t size);

}  // namespace penstock::http::codings
