#define ZLIB_CONST
#include <array>

#include <fmt/format.h>
#include <zlib.h>

#include "proxy/http/codings/libraries.hpp"

namespace penstock::http::codings {
namespace {

int window_bits(Coding coding) {
  constexpr int with_gzip_wrapper = 16;
  if (coding == Coding::raw_deflate) return -MAX_WBITS;
  return coding == Coding::gzip ? MAX_WBITS + with_gzip_wrapper : MAX_WBITS;
}

void aim(z_stream& stream, std::string_view input, std::span<char> room) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
}

class ZlibDecoder final : public Decoder {
 public:
  explicit ZlibDecoder(Coding coding) : coding_(coding) {}
  ~ZlibDecoder() override { inflateEnd(&stream_); }

  bool is_complete() const override { return place_ != Place::inside; }
  bool is_in_metadata() const override {
    return place_ == Place::trailing || (coding_ == Coding::gzip && place_ == Place::inside && header_.done == 0);
  }
  std::size_t footprint() const override { return 40 * 1024; }
  Coding coding() const override { return coding_; }

 private:
  enum class Place { start, inside, after_member, trailing };

  bool begin_member(char first) {
    // No encoder starts raw deflate with the four bits that name the method in a zlib header.
    if (coding_ == Coding::deflate && (static_cast<unsigned>(first) & 0x0fU) != Z_DEFLATED) {
      coding_ = Coding::raw_deflate;
    }
    const int begun = place_ == Place::start ? inflateInit2(&stream_, window_bits(coding_)) : inflateReset(&stream_);
    place_ = Place::inside;
    return begun == Z_OK && (coding_ != Coding::gzip || inflateGetHeader(&stream_, &header_) == Z_OK);
  }

  Result<Step> step(std::string_view& input, std::span<char> room) override {
    if (place_ == Place::after_member && !input.empty()) {
      if (coding_ != Coding::gzip) return unreadable("bytes follow the end of its deflate data");
      // Some readers take a member that follows padding.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (!input.empty() && input.front() != '\x1f') place_ = Place::trailing;
    }
    if (place_ == Place::trailing) input.remove_prefix(input.size());
    if (place_ != Place::inside) {
      if (input.empty()) return Step{};
      if (!begin_member(input.front())) return unreadable("zlib could not start");
    }
    aim(stream_, input, room);
    const int outcome = inflate(&stream_, Z_SYNC_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
      return unreadable(fmt::format("it is not valid {} ({})", coding_ == Coding::gzip ? "gzip" : "deflate",
                                    stream_.msg != nullptr ? stream_.msg : zError(outcome)));
    }
    if (outcome == Z_STREAM_END) place_ = Place::after_member;
    input.remove_prefix(input.size() - stream_.avail_in);
    return Step{room.size() - stream_.avail_out};
  }

  Coding coding_;
  Place place_ = Place::start;
  z_stream stream_{};
  gz_header header_{};
};

class ZlibEncoder final : public Encoder {
 public:
  explicit ZlibEncoder(Coding coding) {
    constexpr int level = 4;
    constexpr int memory_level = 8;
    // If this fails, so does `deflate`.
    deflateInit2(&stream_, level, Z_DEFLATED, window_bits(coding), memory_level, Z_DEFAULT_STRATEGY);
  }
  ~ZlibEncoder() override { deflateEnd(&stream_); }

  bool encode(std::string_view text, bool last, std::string& out) override {
    std::array<char, encoder_step_size> room{};
    do {
      aim(stream_, text, room);
      if (deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR) return false;
      text.remove_prefix(text.size() - stream_.avail_in);
      out.append(room.data(), room.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    return true;
  }

 private:
  z_stream stream_{};
};

}  // namespace

std::unique_ptr<Decoder> make_zlib_decoder(Coding coding) { return std::make_unique<ZlibDecoder>(coding); }
std::unique_ptr<Encoder> make_zlib_encoder(Coding coding) { return std::make_unique<ZlibEncoder>(coding); }

}  // namespace penstock::http::codings
