#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>

#include "proxy/http/body.hpp"
#include "proxy/http/h2/field_block.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/tls/stream.hpp"

namespace penstock::http::h2 {

class Session;

/// Both directions of one HTTP/2 stream. The peer gets more window only as the body is read, so what waits here is at
/// most one window; that ties its flow control to whatever the body is written to.
class Channel : public Source {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  ~Channel() override { detach(NGHTTP2_CANCEL); }

  /// The session must outlive the attachment.
  void attach(Session& session, std::int32_t id);
  /// Resets the stream with this code, if it is still open.
  void detach(std::uint32_t error_code);

  net::Task<Result<Chunk>> read() override;
  void widen(std::int32_t window) override;
  std::int32_t useful_window() const override;
  void queue(std::string_view data);
  void queue_end(const Fields& trailers);
  bool has_plenty_queued() const;
  bool peer_keeps_up() const;
  /// Ends when flow control has let out all that is queued.
  net::Task<Status> drain();
  /// Ends when the stream is closed.
  net::Task<> closed();

  // The session calls these from nghttp2's callbacks, so they only take note and notify.
  virtual void on_fields(FieldBlock& block, bool ends_stream);
  void on_data(std::string_view data);
  void on_input_end();
  void on_head_sent();
  void on_output_end();
  /// `cause` applies to whichever direction had not ended.
  virtual void on_close(std::uint32_t error_code, const Error& cause);
  /// nghttp2's data source. It gives only the size of the next frame, whose data `write_output` then writes.
  ssize_t produce(std::size_t most, std::uint32_t& flags);
  void write_output(net::Stream& stream, std::size_t size);

 protected:
  /// Resets the stream, and fails both directions.
  void fail(std::uint32_t error_code, Error error);
  /// While this holds, a small body is kept after it is sent, so that `rewind` can send it again on another stream.
  void keep_output(bool keep);
  bool rewind();
  /// Makes `drain` wait for a head too.
  void note_head_queued() { ++unsent_heads_; }
  bool has_ended_empty() { return input_ended_ && input_.empty() && trailers().empty(); }

  Session* session() const { return session_; }
  std::int32_t id() const { return id_; }
  bool is_complete() const { return output_sent_; }
  const std::optional<Error>& failure() const { return failure_; }
  net::Signal& changed() { return changed_; }
  /// Notified only when `failure` is set.
  net::Signal& failed() { return failed_; }

 private:
  void resume_output();
  void free_output_if_sent();

  Session* session_ = nullptr;
  std::int32_t id_ = 0;
  net::Signal changed_;
  net::Signal failed_;
  std::optional<Error> failure_;

  std::list<std::string> input_;
  std::string being_read_;
  bool is_wide_ = false;
  bool input_ended_ = false;

  std::string output_;
  std::size_t produced_ = 0;  // Of output_.
  std::uint64_t ever_produced_ = 0;
  Fields output_trailers_;
  int unsent_heads_ = 0;
  bool output_ended_ = false;
  bool output_sent_ = false;
  bool output_deferred_ = false;
  bool keeps_output_ = false;
};

/// A ClientSide or an UpstreamSide whose bodies go through a Channel.
template <class Side>
class Exchange : public Side, public Channel {
 public:
  Source& body() override { return *this; }
  void write(std::string_view data) override { queue(data); }
  void finish(const Fields& end_fields) override { queue_end(end_fields); }
  bool full() const override { return has_plenty_queued(); }
  bool keeps_up() const override { return peer_keeps_up(); }
  net::Task<Status> flush() override { return drain(); }
};

}  // namespace penstock::http::h2
