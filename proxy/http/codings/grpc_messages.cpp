#include <algorithm>

#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/grpc.hpp"

namespace penstock::http::codings {
namespace {

class GrpcDecoder final : public Decoder {
 public:
  explicit GrpcDecoder(Coding coding) : coding_(coding) {}

  bool is_complete() const override { return framing_.is_between_messages() && !message_; }
  bool is_in_metadata() const override { return message_ && message_->is_in_metadata(); }
  std::size_t footprint() const override { return message_ ? message_->footprint() : 0; }
  Coding coding() const override { return coding_; }

 private:
  Result<Step> step(std::string_view& input, std::span<char> room) override {
    if (message_) return decode_message(input, room);
    if (framing_.payload_left() > 0) {
      const std::size_t size = input.copy(room.data(), std::min<std::size_t>(room.size(), framing_.payload_left()));
      take(input, size);
      return Step{size};
    }
    if (input.empty()) return Step{};
    if (framing_.is_between_messages()) compressed_ = (static_cast<unsigned>(input.front()) & 1U) != 0;
    take(input, 1);
    if (compressed_ && framing_.payload_left() > 0) {
      message_ = make_decoder(coding_);
      message_taken_ = 0;
    }
    return Step{};
  }

  Result<Step> decode_message(std::string_view& input, std::span<char> room) {
    std::string_view payload = input.substr(0, framing_.payload_left());
    const std::size_t offered = payload.size();
    const Result<std::span<char>> text = message_->decode(payload, room);
    if (!text) return text.error();
    take(input, offered - payload.size());
    message_taken_ += offered - payload.size();
    const Step done{.size = text->size(), .keeps_input = message_->settled() < message_taken_};
    if (framing_.is_between_messages() && !message_->has_output()) {
      if (!message_->is_complete()) return unreadable("a gRPC message ends before its compressed data does");
      message_.reset();
    }
    return done;
  }

  void take(std::string_view& input, std::size_t size) {
    framing_.advance(input.substr(0, size));
    input.remove_prefix(size);
  }

  Coding coding_;
  GrpcFraming framing_;
  bool compressed_ = false;
  std::unique_ptr<Decoder> message_;  // Set inside a compressed message.
  std::uint64_t message_taken_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> make_grpc_decoder(Coding coding) { return std::make_unique<GrpcDecoder>(coding); }

}  // namespace penstock::http::codings
