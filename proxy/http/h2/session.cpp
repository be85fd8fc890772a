#include "proxy/http/h2/session.hpp"

#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include "proxy/net/block_cache.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::http::h2 {
namespace {

// A window is memory that a slow reader pins, so a stream gets a wide one only when its reader keeps up.
constexpr std::uint32_t client_stream_window = 80 * 1024;
constexpr std::uint32_t upstream_stream_window = 64 * 1024;
// One byte of HPACK can stand for 4 KiB of fields, so the work is counted as they are decoded.
constexpr std::size_t field_bytes_per_step = 128 * 1024;
// nghttp2's frame buffer and tables.
constexpr std::size_t idle_session_size = 40 * 1024;
// Given back on arrival, so that a stalled stream never holds up another. Stream windows are what bound memory.
constexpr std::int32_t connection_window = 16 * 1024 * 1024;
// Our own limit on heads applies first, and nghttp2 reckons 32 bytes more for each field.
constexpr std::size_t max_block_size = 2 * max_head_size;
constexpr Duration time_for_goaway = std::chrono::seconds(1);

constexpr nghttp2_mem cached_memory{
    .malloc = [](std::size_t size, void*) { return net::allocate_block(size); },
    .free = [](void* block, void*) { net::free_block(block); },
    .calloc = [](std::size_t count, std::size_t size, void*) { return std::calloc(count, size); },
    .realloc = [](void* block, std::size_t size, void*) { return std::realloc(block, size); },
};

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(const nghttp2_frame_hd& frame) {
  return (frame.type == NGHTTP2_DATA || frame.type == NGHTTP2_HEADERS) && (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

struct Session::Callbacks {
  static Session& of(void* self) { return *static_cast<Session*>(self); }

  static int begin_frame(nghttp2_session*, const nghttp2_frame_hd* frame, void* self) {
    if (frame->type != NGHTTP2_CONTINUATION) of(self).block_.reset();
    of(self).guard_.note_received(*frame);
    return 0;
  }
  static int begin_fields(nghttp2_session*, const nghttp2_frame*, void* self) {
    of(self).block_.emplace();
    return 0;
  }
  static int field(nghttp2_session*, const nghttp2_frame*, const std::uint8_t* name, std::size_t name_size,
                   const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) {
    if (of(self).block_) of(self).block_->add({as_text(name, name_size), as_text(value, value_size)});
    of(self).field_bytes_ += name_size + value_size;
    return of(self).field_bytes_ > field_bytes_per_step ? NGHTTP2_ERR_PAUSE : 0;
  }
  static int data(nghttp2_session* session, std::uint8_t, std::int32_t id, const std::uint8_t* bytes, std::size_t size,
                  void* self) {
    nghttp2_session_consume_connection(session, size);
    if (Channel* channel = of(self).find(id)) channel->on_data(as_text(bytes, size));
    return 0;
  }
  static int frame_received(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    of(self).on_frame(*frame);
    return 0;
  }
  static int frame_invalid(nghttp2_session*, const nghttp2_frame* frame, int cause, void* self) {
    Session& session = of(self);
    session.block_.reset();
    const Error error{Reason::bad_request, fmt::format("not valid HTTP/2: {}", nghttp2_strerror(cause))};
    if (session.find(frame->hd.stream_id) != nullptr) {
      session.close_channel(frame->hd.stream_id, NGHTTP2_PROTOCOL_ERROR, session.blame(error));
    } else if (frame->hd.type == NGHTTP2_HEADERS) {
      session.on_request(0, error);
    }
    return 0;
  }
  static int frame_sent(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    of(self).guard_.note_sent(*frame);
    Channel* channel = of(self).find(frame->hd.stream_id);
    if (channel != nullptr && frame->hd.type == NGHTTP2_HEADERS) channel->on_head_sent();
    if (channel != nullptr && ends_stream(frame->hd)) channel->on_output_end();
    return 0;
  }
  static int frame_not_sent(nghttp2_session* session, const nghttp2_frame* frame, int cause, void* self) {
    if (frame->hd.type != NGHTTP2_HEADERS || of(self).find(frame->hd.stream_id) == nullptr) return 0;
    const bool is_request = frame->headers.cat == NGHTTP2_HCAT_REQUEST;
    if (!is_request) nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR);
    const Error error{of(self).stream_.broken().reason, fmt::format("cannot send a head: {}", nghttp2_strerror(cause))};
    of(self).close_channel(frame->hd.stream_id, is_request ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR, error);
    return 0;
  }
  static int stream_closed(nghttp2_session*, std::int32_t id, std::uint32_t error_code, void* self) {
    Session& session = of(self);
    const bool is_client = session.stream_.peer() == net::Peer::client;
    Error cause{is_client ? Reason::client_closed : Reason::upstream_failed, "stream ended"};
    if (error_code != NGHTTP2_NO_ERROR) {
      cause.message = fmt::format("the {}'s stream was reset: {}", is_client ? "client" : "upstream",
                                  nghttp2_http2_strerror(error_code));
    }
    if (is_client && error_code == NGHTTP2_PROTOCOL_ERROR) cause.reason = Reason::bad_request;
    session.close_channel(id, error_code, cause);
    return 0;
  }
  static ssize_t produce(nghttp2_session*, std::int32_t id, std::uint8_t*, std::size_t size, std::uint32_t* flags,
                         nghttp2_data_source*, void* self) {
    Channel* channel = of(self).find(id);
    if (channel == nullptr) return NGHTTP2_ERR_DEFERRED;  // Its reset is on the way.
    return channel->produce(size, *flags);
  }
  /// Follows `produce` at once. No frame is padded.
  static int write_data(nghttp2_session*, nghttp2_frame* frame, const std::uint8_t* header, std::size_t size,
                        nghttp2_data_source*, void* self) {
    constexpr std::size_t header_size = 9;
    net::Stream& stream = of(self).stream_;
    Channel* channel = of(self).find(frame->hd.stream_id);
    if (channel == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    stream.write(as_text(header, header_size));
    channel->write_output(stream, size);
    return stream.full() ? NGHTTP2_ERR_PAUSE : 0;
  }

  static nghttp2_session* new_session(Session& self) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, begin_frame);
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_fields);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, field);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, data);
      nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, frame_received);
      nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, frame_invalid);
      nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, frame_sent);
      nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, frame_not_sent);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, stream_closed);
      nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
      nghttp2_option_set_no_auto_window_update(options, 1);
      nghttp2_option_set_no_closed_streams(options, 1);
      // Where the library has flood limits of its own, they stay behind FloodGuard's, which records the cause.
#ifdef HAVE_RESET_RATE_LIMIT
      nghttp2_option_set_stream_reset_rate_limit(options, 10 * FloodGuard::burst, 10 * FloodGuard::per_second);
#endif
#ifdef HAVE_MAX_CONTINUATIONS
      nghttp2_option_set_max_continuations(options, 10 * FloodGuard::burst);
#endif
      nghttp2_option_set_max_send_header_block_length(options, max_block_size);
      nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);  // FieldBlock trims.
      const auto make =
          self.stream_.peer() == net::Peer::client ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
      nghttp2_mem memory = cached_memory;
      if (make(&session, callbacks, &self, options, &memory) != 0) session = nullptr;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
  }
};

Session::Session(net::Stream& stream)
    : stream_(stream),
      session_(Callbacks::new_session(*this)),
      started_(net::Loop::current().now()),
      guard_(stream.peer(), started_) {
  ended_ = !session_;
  if (ended_) return;
  const bool is_client = stream.peer() == net::Peer::client;
  const std::array<nghttp2_settings_entry, 4> settings{{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, is_client ? client_stream_window : upstream_stream_window},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, max_head_size},
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  nghttp2_submit_settings(get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size() - (is_client ? 1 : 0));
  nghttp2_session_set_local_window_size(get(), NGHTTP2_FLAG_NONE, 0, connection_window);
  stream.set_narrow(false);
}

Session::~Session() { close_all(stream_.broken()); }

const nghttp2_data_provider* Session::data_provider() {
  static const nghttp2_data_provider provider{{}, Callbacks::produce};
  return &provider;
}

Error Session::blame(const Error& error) const {
  if (stream_.peer() == net::Peer::client) return error;
  return {Reason::upstream_failed, "the upstream's response is malformed: " + error.message};
}

Channel* Session::find(std::int32_t id) const {
  const auto found = channels_.find(id);
  return found != channels_.end() ? found->second : nullptr;
}

void Session::remove(std::int32_t id) {
  channels_.erase(id);
  send_soon();
}

void Session::close_channel(std::int32_t id, std::uint32_t error_code, const Error& cause) {
  if (const auto entry = channels_.extract(id)) entry.mapped()->on_close(error_code, cause);
}

void Session::close_all(const Error& cause) {
  ended_ = true;
  while (!channels_.empty()) close_channel(channels_.begin()->first, NGHTTP2_INTERNAL_ERROR, cause);
}

void Session::on_frame(const nghttp2_frame& frame) {
  const std::int32_t id = frame.hd.stream_id;
  if (frame.hd.type == NGHTTP2_SETTINGS) {
    if ((frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) round_trip_ = net::Loop::current().now() - started_;
    on_settings();
  }
  if (frame.hd.type == NGHTTP2_GOAWAY) on_goaway(frame.goaway);
  if (frame.hd.type == NGHTTP2_HEADERS && block_) {
    if (frame.headers.cat == NGHTTP2_HCAT_REQUEST) {
      on_request(id, block_->take_request());
    } else if (Channel* channel = find(id)) {
      channel->on_fields(*block_, ends_stream(frame.hd));
    }
    block_.reset();
  }
  if (!ends_stream(frame.hd)) return;
  if (Channel* channel = find(id)) channel->on_input_end();
}

void Session::send_soon() {
  if (!std::exchange(wants_output_, true)) output_wanted_.notify();
}

void Session::terminate(std::uint32_t error_code) {
  nghttp2_session_terminate_session(get(), error_code);
  send_soon();
}

void Session::note_fault(std::string_view what) {
  fault_ = blame({Reason::bad_request, fmt::format("not valid HTTP/2: {}", what)});
}

void Session::take_input(std::size_t size) {
  field_bytes_ = 0;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(stream_.input().view().data());
  const ssize_t used = nghttp2_session_mem_recv(get(), bytes, size);
  if (used < 0) return note_fault(nghttp2_strerror(static_cast<int>(used)));
  stream_.input().take(static_cast<std::size_t>(used));
}

net::Task<> Session::read_frames() {
  for (net::Buffer& input = stream_.input();;) {
    const std::size_t size = input.size();
    std::optional<StreamOrder::Breach> breach;
    if (stream_.peer() == net::Peer::client) breach = order_.advance(input.view());
    const std::size_t unsound = breach ? size - breach->sound_size : 0;
    for (bool paused = true; paused;) {
      take_input(input.size() - unsound);
      if (fault_) co_return;
      if (guard_.is_flooded(net::Loop::current().now())) {
        fault_ = blame({Reason::bad_request, "a flood of HTTP/2 frames that carry no message"});
        terminate(NGHTTP2_ENHANCE_YOUR_CALM);
        co_await net::sleep_for(time_for_goaway);
        co_return;
      }
      if (memory_.account() != stream_.memory().account()) memory_.move_to(stream_.memory().account());
      memory_.set(idle_session_size + (block_ ? 2 * max_head_size : 0));
      after_input();
      paused = field_bytes_ > field_bytes_per_step;
      if (paused) co_await net::Loop::current().checkpoint();
    }
    if (breach) {
      note_fault("a frame on a stream that the client had ended or skipped");
      terminate(breach->error_code);
      co_await net::sleep_for(time_for_goaway);
      co_return;
    }
    if (nghttp2_session_want_write(get()) != 0 || nghttp2_session_want_read(get()) == 0) send_soon();
    // Let the streams take what came, so that input does not pile up while one peer keeps sending.
    if (size >= net::Buffer::block_size / 4) co_await net::Loop::current().yield();
    if (const net::Input outcome = co_await stream_.fill(); outcome != net::Input::data) co_return;
  }
}

/// Moves frames to the stream until it is full. False on failure.
bool Session::take_output() {
  while (!stream_.full()) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(get(), &bytes);
    if (size < 0) return false;
    if (size == 0 && !stream_.full()) return true;
    stream_.write(as_text(bytes, static_cast<std::size_t>(size)));
  }
  wants_output_ = true;
  return true;
}

net::Task<> Session::write_frames() {
  do {
    while (!wants_output_) co_await output_wanted_.wait();
    co_await net::Loop::current().yield();
    wants_output_ = false;
    if (!take_output()) co_return;
    if (const Status flushed = co_await stream_.flush(); !flushed) {
      // What the peer sent before it stopped listening may explain why, and the reader will meet the end itself.
      co_await net::sleep_for(time_for_goaway);
      co_return;
    }
  } while (nghttp2_session_want_read(get()) != 0 || nghttp2_session_want_write(get()) != 0);
}

net::Task<std::optional<Error>> Session::run() {
  if (!ended_) {
    net::Task<> writing = write_frames();
    net::Task<> reading = read_frames();
    co_await net::first_of(reading, writing);
  }
  close_all(fault_.value_or(stream_.broken()));
  co_return fault_;
}

}  // namespace penstock::http::h2
