#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "proxy/http/h2/channel.hpp"
#include "proxy/http/h2/field_block.hpp"
#include "proxy/http/h2/flood_guard.hpp"
#include "proxy/http/h2/stream_order.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h2 {

/// Streams on one connection, either way.
inline constexpr std::uint32_t max_streams = 256;

/// Drives nghttp2 over a stream, for either side. It lives on one Loop, and the stream must outlive it.
class Session {
 public:
  explicit Session(net::Stream& stream);
  Session(const Session&) = delete;
  virtual ~Session();

  /// Reads and writes until the connection ends, then fails every channel. Gives the peer's fault, if it had one.
  net::Task<std::optional<Error>> run();
  /// Sends GOAWAY and ends `run`.
  void terminate(std::uint32_t error_code);

  /// Null if memory was short, in which case `run` ends at once.
  nghttp2_session* get() const { return session_.get(); }
  /// Call after submitting anything. Whatever is submitted in one turn of the loop goes out in one write.
  void send_soon();
  /// A parser's complaint, as the peer's fault.
  Error blame(const Error& error) const;
  static const nghttp2_data_provider* data_provider();

  void add(std::int32_t id, Channel& channel) { channels_[id] = &channel; }
  void remove(std::int32_t id);
  bool has_ended() const { return ended_; }
  net::Stream& stream() const { return stream_; }
  /// How long the peer took to acknowledge our settings. Zero until it has.
  Duration round_trip() const { return round_trip_; }

 protected:
  // These three run inside nghttp2's callbacks.
  virtual void on_request(std::int32_t /*id*/, Result<RequestHead>&& /*head*/) {}
  virtual void on_settings() {}
  virtual void on_goaway(const nghttp2_goaway& /*frame*/) {}
  /// Runs after each batch of input, outside nghttp2.
  virtual void after_input() = 0;
  /// The peer has begun a field block and not finished it.
  bool is_within_fields() const { return block_.has_value(); }

 private:
  struct Callbacks;
  struct Free {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  Channel* find(std::int32_t id) const;
  void on_frame(const nghttp2_frame& frame);
  void close_channel(std::int32_t id, std::uint32_t error_code, const Error& cause);
  void close_all(const Error& cause);
  net::Task<> read_frames();
  /// Gives nghttp2 the first bytes of the input, and takes what it has used. Sets `fault_` on a failure.
  void take_input(std::size_t size);
  void note_fault(std::string_view what);
  net::Task<> write_frames();
  bool take_output();

  net::Stream& stream_;
  std::unique_ptr<nghttp2_session, Free> session_;
  std::unordered_map<std::int32_t, Channel*> channels_;
  std::optional<FieldBlock> block_;
  Instant started_;
  Duration round_trip_{};
  FloodGuard guard_;
  std::optional<Error> fault_;
  StreamOrder order_;
  std::size_t field_bytes_ = 0;  // Decoded in this call of nghttp2.
  net::MemoryCharge memory_;
  net::Signal output_wanted_;
  bool wants_output_ = true;
  bool ended_ = false;
};

}  // namespace penstock::http::h2
