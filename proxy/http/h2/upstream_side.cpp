#include "proxy/http/h2/upstream_side.hpp"

#include <algorithm>
#include <vector>

#include <boost/beast/http/status.hpp>

#include "proxy/http/h2/session.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::http::h2 {
namespace {

constexpr std::size_t max_waiting_heads = 64;
constexpr int max_moves = 3;
// An upstream that has sent nothing at all for this long may have been cut off without a word.
constexpr Duration suspicious_silence = std::chrono::seconds(5);

/// A base, so that the stream outlives the Session that refers to it.
struct StreamOwner {
  std::unique_ptr<net::Stream> owned_stream;
};

class UpstreamSession final : public UpstreamConnection,
                              public std::enable_shared_from_this<UpstreamSession>,
                              private StreamOwner,
                              public Session {
 public:
  explicit UpstreamSession(std::unique_ptr<net::Stream> stream)
      : StreamOwner{std::move(stream)}, Session(*owned_stream), running_(run_to_the_end()) {}

  bool has_room() const override { return !is_spent() && users_ < stream_limit().value_or(1); }
  std::optional<std::size_t> stream_limit() const override {
    if (!knows_limits_) return std::nullopt;
    return std::min(nghttp2_session_get_remote_settings(get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS), max_streams);
  }
  bool wants_http_1() const override { return wants_http_1_; }
  net::Task<> limits_known() override {
    while (!knows_limits_ && !has_ended()) co_await settled_.wait();
  }
  bool is_spent() const override {
    return has_ended() || distrusted_ || wants_http_1_ || nghttp2_session_check_request_allowed(get()) == 0;
  }
  std::optional<Instant> idle_since() const override { return users_ == 0 ? std::optional(last_left_) : std::nullopt; }
  std::unique_ptr<UpstreamSide> open(FindAnother find_another) override;

  void note_error(std::uint32_t error_code) {
    wants_http_1_ = wants_http_1_ || error_code == NGHTTP2_HTTP_1_1_REQUIRED;
  }
  /// It took some requests before it said GOAWAY, as a server does that renews its connections.
  bool is_being_renewed() const { return is_being_renewed_; }
  void enter() { ++users_; }
  void leave(Instant entered) {
    --users_;
    last_left_ = net::Loop::current().now();
    distrusted_ = distrusted_ || (last_input_ < entered && last_left_ - entered >= suspicious_silence);
  }

 private:
  void on_settings() override {
    knows_limits_ = true;
    settled_.notify();
  }
  void on_goaway(const nghttp2_goaway& frame) override {
    note_error(frame.error_code);
    is_being_renewed_ = frame.last_stream_id > 0;
  }
  void after_input() override { last_input_ = net::Loop::current().now(); }
  net::Task<> run_to_the_end() {
    co_await run();
    stream().wire().end_output();
    settled_.notify();
  }

  std::size_t users_ = 0;
  Instant last_left_ = net::Loop::current().now();
  Instant last_input_;
  bool knows_limits_ = false;
  bool distrusted_ = false;
  bool wants_http_1_ = false;
  bool is_being_renewed_ = false;
  net::Signal settled_;
  net::Task<> running_;
};

net::Task<Status> flushed() { co_return Status(); }

class UpstreamExchange final : public Exchange<UpstreamSide> {
 public:
  UpstreamExchange(std::shared_ptr<UpstreamSession> home, UpstreamConnection::FindAnother find_another)
      : find_another_(std::move(find_another)) {
    keep_output(true);
    move_to(std::move(home));
  }
  ~UpstreamExchange() override { move_to(nullptr); }

  void send_head(const RequestHead& head) override;
  net::Task<Result<ResponseHead>> read_head() override;
  /// A request that is only a head has nothing to hold back, so nobody need be woken when it has gone.
  net::Task<Status> flush() override { return request_ != nullptr && !request_->has_body ? flushed() : drain(); }
  net::Task<> stopped_listening() override { return closed(); }
  const net::Wire* wire() const override { return home_ ? &home_->stream().wire() : nullptr; }
  bool has_answered() const override { return answered_ || moves_ > max_moves; }

 private:
  void on_fields(FieldBlock& block, bool ends_stream) override;
  void on_close(std::uint32_t error_code, const Error& cause) override;
  void move_to(std::shared_ptr<UpstreamSession> home);

  std::shared_ptr<UpstreamSession> home_;
  Instant entered_;
  UpstreamConnection::FindAnother find_another_;
  const RequestHead* request_ = nullptr;
  std::vector<ResponseHead> heads_;
  int moves_ = 0;
  bool homeless_ = false;
  bool answered_ = false;
  bool has_final_head_ = false;
};

std::unique_ptr<UpstreamSide> UpstreamSession::open(FindAnother find_another) {
  return std::make_unique<UpstreamExchange>(shared_from_this(), std::move(find_another));
}

void UpstreamExchange::move_to(std::shared_ptr<UpstreamSession> home) {
  detach(NGHTTP2_CANCEL);
  if (home_) home_->leave(entered_);
  home_ = std::move(home);
  if (!home_) return;
  home_->enter();
  entered_ = net::Loop::current().now();
}

void UpstreamExchange::send_head(const RequestHead& head) {
  request_ = &head;
  if (home_->has_ended()) return on_close(NGHTTP2_REFUSED_STREAM, home_->stream().broken());
  const auto list = field_list({{":method", head.method},
                                {":scheme", home_->stream().is_tls() ? "https" : "http"},
                                {":authority", head.stated_authority()},
                                {":path", head.target}},
                               head.fields, head.content_length);
  const std::int32_t id = nghttp2_submit_request(home_->get(), nullptr, list.data(), list.size(),
                                                 head.has_body ? Session::data_provider() : nullptr, nullptr);
  if (id < 0) return on_close(NGHTTP2_REFUSED_STREAM, {Reason::upstream_failed, nghttp2_strerror(id)});
  attach(*home_, id);
  home_->send_soon();
}

void UpstreamExchange::on_fields(FieldBlock& block, bool ends_stream) {
  if (has_final_head_) return Channel::on_fields(block, ends_stream);
  answered_ = true;
  keep_output(false);
  Result<ResponseHead> head = block.take_response();
  if (head && heads_.size() == max_waiting_heads) head = Error{Reason::bad_request, "too many interim responses"};
  if (!head) return fail(NGHTTP2_CANCEL, home_->blame(head.error()));
  has_final_head_ = !head->is_interim();
  head->has_body = !ends_stream && response_may_have_body(request_->method, head->status);
  head->phrase =
      boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(static_cast<unsigned>(head->status)));
  heads_.push_back(std::move(*head));
  changed().notify();
}

/// REFUSED_STREAM, which a GOAWAY also gives the streams after its last, promises that nothing was processed. Any
/// method may then be sent again (RFC 9113 8.7).
void UpstreamExchange::on_close(std::uint32_t error_code, const Error& cause) {
  home_->note_error(error_code);
  // Where connections are only being renewed, each takes some of the queue, and the exchange's deadline is the bound.
  if (!home_->is_being_renewed()) ++moves_;
  homeless_ = error_code == NGHTTP2_REFUSED_STREAM && moves_ <= max_moves && !home_->wants_http_1() && rewind();
  if (!homeless_) Channel::on_close(error_code, cause);
}

net::Task<Result<ResponseHead>> UpstreamExchange::read_head() {
  while (heads_.empty()) {
    if (failure()) co_return *failure();
    if (!std::exchange(homeless_, false)) {
      co_await changed().wait();
      continue;
    }
    move_to(nullptr);
    const std::shared_ptr<UpstreamConnection> another = co_await find_another_();
    move_to(std::static_pointer_cast<UpstreamSession>(another));
    if (home_) {
      send_head(*request_);
    } else {
      fail(NGHTTP2_CANCEL,
           {Reason::upstream_failed, "the upstream turned the request down and took no new connection"});
    }
  }
  ResponseHead head = std::move(heads_.front());
  heads_.erase(heads_.begin());
  co_return std::move(head);
}

}  // namespace

std::shared_ptr<UpstreamConnection> UpstreamConnection::start(std::unique_ptr<net::Stream> stream) {
  // Its streams may be several clients'.
  const net::Lane opener = net::current_lane;
  net::Loop::current().enter_lane(net::shared_lane);
  auto session = std::make_shared<UpstreamSession>(std::move(stream));
  net::Loop::current().enter_lane(opener);
  return session;
}

}  // namespace penstock::http::h2
