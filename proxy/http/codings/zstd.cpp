#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <zstd.h>

#include "proxy/http/codings/libraries.hpp"

namespace penstock::http::codings {
namespace {

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    constexpr int max_window_bits = 23;
    if (context_ != nullptr) ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, max_window_bits);
  }
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  bool is_complete() const override { return wanted_ == 0; }
  bool is_in_metadata() const override { return skipping_; }
  std::size_t footprint() const override { return ZSTD_sizeof_DCtx(context_); }
  Coding coding() const override { return Coding::zstd; }

 private:
  /// Only the current format: the library's decoders for the early ones ignore the limit on the window.
  bool begin_frame(unsigned char first) {
    skipping_ = (first & 0xf0U) == (ZSTD_MAGIC_SKIPPABLE_START & 0xf0U);
    wanted_ = 1;
    return skipping_ || first == (ZSTD_MAGICNUMBER & 0xffU);
  }

  // The library gives nothing of a block until it has all of it, though part of one can be read by other means. Fed
  // no more than it asks for, it stops at the end of each block, and so shows which bytes are accounted for.
  Result<Step> step(std::string_view& input, std::span<char> room) override {
    if (context_ == nullptr) return unreadable("zstd could not start");
    if (wanted_ == 0) {
      if (input.empty()) return Step{};
      if (!begin_frame(static_cast<unsigned char>(input.front()))) return unreadable("it is not valid zstd");
    }
    const bool draining = has_output();
    const std::string_view offered = input.substr(0, draining ? 0 : wanted_);
    ZSTD_inBuffer from{offered.data(), offered.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    wanted_ = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(wanted_) != 0) {
      return unreadable(fmt::format("it is not valid zstd with a window of up to 8 MiB ({})",
                                    lower_case(ZSTD_getErrorName(wanted_))));
    }
    input.remove_prefix(from.pos);
    return Step{.size = to.pos, .keeps_input = to.pos == 0 && !draining && wanted_ != 0 && !skipping_};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
  std::size_t wanted_ = 0;  // 0 between frames.
  bool skipping_ = false;
};

class ZstdEncoder final : public Encoder {
 public:
  explicit ZstdEncoder(std::uint64_t size) {
    if (context_ != nullptr) ZSTD_CCtx_setPledgedSrcSize(context_, size);
  }
  ~ZstdEncoder() override { ZSTD_freeCCtx(context_); }

  bool encode(std::string_view text, bool last, std::string& out) override {
    if (context_ == nullptr) return false;
    std::array<char, encoder_step_size> room{};
    ZSTD_inBuffer from{text.data(), text.size(), 0};
    for (;;) {
      ZSTD_outBuffer to{room.data(), room.size(), 0};
      const std::size_t unsent = ZSTD_compressStream2(context_, &to, &from, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unsent) != 0) return false;
      out.append(room.data(), to.pos);
      if (last ? unsent == 0 : from.pos == from.size) return true;
    }
  }

 private:
  ZSTD_CCtx* context_ = ZSTD_createCCtx();
};

}  // namespace

std::unique_ptr<Decoder> make_zstd_decoder() { return std::make_unique<ZstdDecoder>(); }
std::unique_ptr<Encoder> make_zstd_encoder(std::uint64_t size) { return std::make_unique<ZstdEncoder>(size); }

}  // namespace penstock::http::codings
