#include <algorithm>
#include <cstdlib>

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <malloc.h>

#include "proxy/http/codings/libraries.hpp"

namespace penstock::http::codings {
namespace {

// The library's allocator. `total` counts what it holds.
void* allocate(void* total, std::size_t size) {
  void* const block = std::malloc(size);
  *static_cast<std::size_t*>(total) += ::malloc_usable_size(block);
  return block;
}

void release(void* total, void* block) {
  *static_cast<std::size_t*>(total) -= ::malloc_usable_size(block);
  std::free(block);
}

class BrotliDecoder final : public Decoder {
 public:
  ~BrotliDecoder() override { BrotliDecoderDestroyInstance(state_); }

  bool is_complete() const override { return !has_begun_ || BrotliDecoderIsFinished(state_) != 0; }
  std::size_t footprint() const override { return allocated_; }
  Coding coding() const override { return Coding::brotli; }

 private:
  Result<Step> step(std::string_view& input, std::span<char> room) override {
    if (state_ == nullptr) return unreadable("brotli could not start");
    if (!input.empty() && BrotliDecoderIsFinished(state_) != 0)
      return unreadable("bytes follow the end of its br data");
    has_begun_ = has_begun_ || !input.empty();
    std::size_t unread = input.size();
    std::size_t unfilled = room.size();
    const auto* from = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* to = reinterpret_cast<std::uint8_t*>(room.data());
    if (BrotliDecoderDecompressStream(state_, &unread, &from, &unfilled, &to, nullptr) == BROTLI_DECODER_RESULT_ERROR) {
      return unreadable("it is not valid br");
    }
    input.remove_prefix(input.size() - unread);
    return Step{room.size() - unfilled};
  }

  std::size_t allocated_ = 0;
  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(allocate, release, &allocated_);
  bool has_begun_ = false;
};

class BrotliEncoder final : public Encoder {
 public:
  BrotliEncoder() {
    if (state_ == nullptr) return;
    BrotliEncoderSetParameter(state_, BROTLI_PARAM_QUALITY, 3);
    BrotliEncoderSetParameter(state_, BROTLI_PARAM_LGWIN, 20);
  }
  ~BrotliEncoder() override { BrotliEncoderDestroyInstance(state_); }

  bool encode(std::string_view text, bool last, std::string& out) override {
    if (state_ == nullptr) return false;
    const BrotliEncoderOperation operation = last ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_PROCESS;
    std::size_t unread = text.size();
    const auto* from = reinterpret_cast<const std::uint8_t*>(text.data());
    do {
      std::size_t size = 0;
      if (BrotliEncoderCompressStream(state_, operation, &unread, &from, &size, nullptr, nullptr) == 0) return false;
      while (BrotliEncoderHasMoreOutput(state_) != 0) {
        size = 0;
        const std::uint8_t* bytes = BrotliEncoderTakeOutput(state_, &size);
        out.append(reinterpret_cast<const char*>(bytes), size);
      }
    } while (unread > 0 || (last && BrotliEncoderIsFinished(state_) == 0));
    return true;
  }

 private:
  BrotliEncoderState* state_ = BrotliEncoderCreateInstance(nullptr, nullptr, nullptr);
};

}  // namespace

std::unique_ptr<Decoder> make_brotli_decoder() { return std::make_unique<BrotliDecoder>(); }
std::unique_ptr<Encoder> make_brotli_encoder() { return std::make_unique<BrotliEncoder>(); }

}  // namespace penstock::http::codings
