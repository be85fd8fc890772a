#include "proxy/http/h1/head_parser.hpp"

#include <algorithm>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

#include "proxy/http/websocket/handshake.hpp"

namespace penstock::http::h1 {
namespace {

namespace beast = boost::beast;

constexpr std::size_t max_connection_size = 512;

Error malformed(std::string message) { return {Reason::bad_request, std::move(message)}; }

Error too_large(bool in_first_line) {
  if (in_first_line) return {Reason::too_large, "the first line of the head is over 64 KiB", 414};
  return {Reason::too_large, "the head is over 64 KiB or has more than 256 fields", 431};
}

bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// An upstream's head with its folded lines joined, and no white space before a colon. Empty if it needs no mending.
/// A field that frames the body is not mended, since readers differ on whether it then counts.
Result<std::string> mended(std::string_view text) {
  const auto is_bent = [](std::string_view line) {
    const std::size_t colon = line.find(':');
    return is_blank(line.front()) || (colon != std::string_view::npos && colon > 0 && is_blank(line[colon - 1]));
  };
  std::string_view rest = text;
  const std::string_view status_line = take_until(rest, '\n');
  bool needs_mending = false;
  for (std::string_view lines = rest; !lines.empty() && !needs_mending;)
    needs_mending = is_bent(take_until(lines, '\n'));
  if (!needs_mending) return std::string();

  std::string head = std::string(status_line) + '\n';
  for (std::string_view name; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    const std::size_t colon = std::min(line.find(':'), line.size());
    if (is_blank(line.front())) {
      if (name.empty()) return malformed("a line of the head starts with white space");
      head.replace(head.size() - 2, 2, " ").append(line.substr(line.find_first_not_of(" \t"))) += '\n';
    } else {
      name = line.substr(0, line.substr(0, colon).find_last_not_of(" \t") + 1);
      head.append(name).append(line.substr(colon)) += '\n';
    }
    const Field field{name, {}};
    if (is_bent(line) && (field.is("Content-Length") || field.is("Transfer-Encoding"))) {
      return malformed(std::string(name) + " is folded, or has white space before its colon");
    }
  }
  return head;
}

/// A head as Beast read it, with the fields that decide framing and routing set apart.
struct RawHead {
  void add_field(Field field);
  /// Moves the end-to-end parts into `head`, and says how the body is framed if the fields say so.
  Result<Framing> move_into(Head& head);
  bool keeps_alive() const { return !list_has(connection, "close") && (!is_1_0 || list_has(connection, "keep-alive")); }
  bool names_websocket() const { return upgrade_has_websocket && list_has(connection, "upgrade"); }

  std::string_view method;
  std::string_view target;
  std::string_view phrase;
  int status = 0;
  bool is_1_0 = false;

  Fields fields;
  std::size_t field_count = 0;
  std::string connection;
  std::string_view host;
  int hosts = 0;
  std::optional<std::uint64_t> length;
  bool bad_length = false;
  int codings = 0;
  bool chunked = false;
  bool accepts_trailers = false;
  bool upgrade_has_websocket = false;
};

void RawHead::add_field(Field field) {
  if (++field_count > max_fields) return;
  if (field.is("Host")) {
    host = field.value;
    ++hosts;
  } else if (field.is("Content-Length")) {
    const std::optional<std::uint64_t> stated = parse_unsigned(field.value);
    bad_length |= !stated || (length && length != stated);
    length = stated;
  } else if (!is_hop_by_hop(field)) {
    fields.add(field.name, field.value);
  } else if (field.is("Transfer-Encoding")) {
    chunked = equals_ignoring_case(field.value, "chunked");
    ++codings;
  } else if (field.is("Connection") || field.is("Proxy-Connection")) {
    connection.append(connection.empty() ? "" : ",").append(field.value);
  } else if (field.is("TE")) {
    accepts_trailers |= list_has(field.value, "trailers");
  } else if (field.is("Upgrade")) {
    upgrade_has_websocket |= list_has(field.value, "websocket");
  }
}

Result<Framing> RawHead::move_into(Head& head) {
  if (field_count > max_fields) return too_large(false);
  if (bad_length) return malformed("Content-Length is not one decimal number");
  if (codings > 0 && length) return malformed("the head has both Content-Length and Transfer-Encoding");
  if (codings > 0 && is_1_0) return malformed("HTTP/1.0 has no Transfer-Encoding");
  if (codings > 1 || (codings == 1 && !chunked)) return malformed("the only Transfer-Encoding supported is chunked");
  // Every field is looked for in this list, so a long one would cost far more than it does to send.
  if (connection.size() > max_connection_size) return malformed("the Connection field is over 512 bytes");
  if (!connection.empty() && !equals_ignoring_case(connection, "keep-alive")) {
    fields.remove_if([this](Field field) { return list_has(connection, field.name); });
  }
  head.fields = std::move(fields);
  head.content_length = length;
  if (chunked) return Framing::chunked;
  if (!length) return Framing::until_close;
  return *length > 0 ? Framing::length : Framing::none;
}

/// Beast checks the grammar of a head. It never sees a body: its framing is laxer than a proxy can afford.
template <bool IsRequest>
class Grammar final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit Grammar(RawHead& raw) : raw_(raw) {}

  Status read(std::string_view text) {
    constexpr std::size_t room_for_added_fields = 256;
    raw_.fields.reserve(text.size() + room_for_added_fields);
    this->header_limit(2 * max_head_size);
    this->body_limit(boost::none);
    beast::error_code failure;
    const std::size_t used = this->put(boost::asio::buffer(text.data(), text.size()), failure);
    if (failure) return malformed("the head is not valid HTTP/1.1: " + failure.message());
    if (used != text.size()) return malformed("the head is not valid HTTP/1.1");
    return {};
  }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Code&) override {
    raw_.method = method;
    raw_.target = target;
    raw_.is_1_0 = version == 10;
  }
  void on_response_impl(int status, Text phrase, int version, Code&) override {
    raw_.status = status;
    raw_.phrase = phrase;
    raw_.is_1_0 = version == 10;
  }
  void on_field_impl(beast::http::field, Text name, Text value, Code&) override { raw_.add_field({name, value}); }
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field, Text, Text, Code&) override {}
#endif
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  std::size_t on_body_impl(Text, Code&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text, Code&) override { return 0; }
  void on_finish_impl(Code&) override {}

  RawHead& raw_;
};

Status read_target(std::string_view target, RequestHead& head) {
  if (target.find('#') != std::string_view::npos) return malformed("the request target has a fragment");
  if (head.is_connect()) {
    head.authority = target;
    return {};
  }
  if (target.starts_with('/') || (target == "*" && head.method == "OPTIONS")) {
    head.target = target;
    return {};
  }
  head.scheme = lower_case(take_until(target, ':'));
  if (head.websocket && (head.scheme == "ws" || head.scheme == "wss")) head.scheme.replace(0, 2, "http");
  if ((head.scheme != "http" && head.scheme != "https") || !target.starts_with("//")) {
    return malformed("the request target is neither a path nor an http or https URL");
  }
  target.remove_prefix(2);
  head.authority = target.substr(0, target.find_first_of("/?"));
  if (head.authority.empty()) return malformed("the request's URL has no host");
  target.remove_prefix(head.authority.size());
  head.target.append(target.starts_with('/') ? "" : "/").append(target);
  return {};
}

}  // namespace

Result<std::size_t> HeadFinder::find_end(std::string_view bytes) {
  const std::string_view allowed = bytes.substr(0, max_head_size);
  for (std::size_t end = 0; (end = allowed.find('\n', searched_)) != std::string_view::npos;) {
    const std::string_view line = allowed.substr(line_start_, end - line_start_);
    if (!line.ends_with('\r')) return malformed("a line of the head ends without CR");
    if (is_blank(line.front()) && (sender_ == Sender::client || line_start_ == 0)) {
      return malformed("a line of the head starts with white space");
    }
    if (line.size() == 1) return end + 1;
    searched_ = line_start_ = end + 1;
  }
  searched_ = allowed.size();
  if (allowed.size() == max_head_size) return too_large(line_start_ == 0);
  return std::size_t{0};
}

Result<Parsed<RequestHead>> parse_request(std::string_view text) {
  RawHead raw;
  if (Status read = Grammar<true>(raw).read(text); !read) return read.error();
  Parsed<RequestHead> parsed;
  RequestHead& head = parsed.head;
  const Result<Framing> framing = raw.move_into(head);
  if (!framing) return framing.error();
  parsed.framing = *framing == Framing::until_close ? Framing::none : *framing;
  parsed.keep_alive = raw.keeps_alive();
  head.has_body = parsed.framing != Framing::none;
  head.version = raw.is_1_0 ? Version::http_1_0 : Version::http_1_1;
  head.method = raw.method;
  head.host = raw.host;
  if (raw.accepts_trailers) head.fields.add("TE", "trailers");

  if (raw.hosts > 1) return malformed("the request has more than one Host field");
  if (head.host.empty() && !raw.is_1_0 && !head.is_connect()) return malformed("the request has no Host field");
  if (head.is_connect() && head.has_body) return malformed("CONNECT takes no body");
  if (raw.upgrade_has_websocket) {
    if (!raw.names_websocket()) return malformed("a WebSocket handshake needs Connection: Upgrade");
    if (Status valid = websocket::check_request(head); !valid) return valid.error();
    head.websocket = parsed.names_websocket = true;
  }
  if (Status read = read_target(raw.target, head); !read) return read.error();
  return parsed;
}

Result<Parsed<ResponseHead>> parse_response(std::string_view text, std::string_view request_method) {
  // Servers that send no phrase often leave out the space before it too, which Beast insists on.
  constexpr std::size_t status_end = std::string_view("HTTP/1.1 200").size();
  if (text.size() > status_end && text[status_end] == '\r') {
    return parse_response(std::string(text).insert(status_end, " "), request_method);
  }
  const Result<std::string> straight = mended(text);
  if (!straight) return straight.error();
  RawHead raw;
  if (Status read = Grammar<false>(raw).read(straight->empty() ? text : *straight); !read) return read.error();
  if (raw.status < 100) return malformed("the status is below 100");
  Parsed<ResponseHead> parsed;
  ResponseHead& head = parsed.head;
  const Result<Framing> framing = raw.move_into(head);
  if (!framing) return framing.error();
  parsed.framing = response_may_have_body(request_method, raw.status) ? *framing : Framing::none;
  parsed.keep_alive = raw.keeps_alive() && parsed.framing != Framing::until_close;
  head.has_body = parsed.framing != Framing::none;
  parsed.names_websocket = raw.names_websocket();
  head.status = raw.status;
  head.phrase = raw.phrase;
  if (head.is_interim() || head.status == 204) head.content_length.reset();
  return parsed;
}

Result<Fields> parse_trailers(std::string_view text, Sender sender) {
  if (text == "\r\n") return Fields();
  std::string as_head = "HTTP/1.1 200 OK\r\n" + std::string(text);
  const Result<std::string> straight = sender == Sender::upstream ? mended(as_head) : std::string();
  if (!straight) return straight.error();
  if (!straight->empty()) as_head = *straight;
  RawHead raw;
  if (!Grammar<false>(raw).read(as_head)) return malformed("the trailers are not valid HTTP/1.1");
  if (raw.field_count > max_fields) return too_large(false);
  return std::move(raw.fields);
}

}  // namespace penstock::http::h1
