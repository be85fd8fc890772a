// A connection's bytes mean the same however they are cut. An independent parser frames what we accept as we do, or
// refuses it; and it reads what we write as the message that we meant.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "fuzz/second_opinion.hpp"
#include "fuzz/sockets.hpp"
#include "fuzz/target.hpp"
#include "proxy/http/h1/body_decoder.hpp"
#include "proxy/http/h1/writer.hpp"
#include "proxy/net/loop.hpp"

namespace {

using namespace penstock;
using namespace penstock::http;
using fuzz::SecondOpinion;

struct Requests {
  using Head = RequestHead;
  static constexpr http_parser_type type = HTTP_REQUEST;
  static auto parse(std::string_view text) { return h1::parse_request(text); }
  static bool is_relayed(const Head& head) { return !head.is_connect(); }
  static void start(h1::Writer& writer, Head head) {
    if (head.stated_authority().empty()) head.host = "a";  // As the pipeline does for HTTP/1.0.
    writer.start(head);
  }
};

struct Responses {
  using Head = ResponseHead;
  static constexpr http_parser_type type = HTTP_RESPONSE;
  static auto parse(std::string_view text) { return h1::parse_response(text, "GET"); }
  static bool is_relayed(const Head& /*head*/) { return true; }
  static void start(h1::Writer& writer, const Head& head) { writer.start(head, h1::framing_for(head), ""); }
};

template <class Kind>
struct Message {
  Kind::Head head;
  std::string body;
  Fields trailers;
  std::string_view bytes;  // As it came.
};

/// The bytes of a connection, arriving a piece at a time.
struct Arrivals {
  bool more() {
    const std::string_view next = rest.substr(0, piece);
    input.append(next);
    rest.remove_prefix(next.size());
    return !next.empty();
  }
  std::size_t unread() const { return rest.size() + input.size(); }

  std::string_view rest;
  std::size_t piece;
  net::Buffer input;
};

/// Every whole message, up to the first fault.
template <class Kind>
std::vector<Message<Kind>> read_all(std::string_view bytes, std::size_t piece) {
  Arrivals connection{bytes, piece};
  for (std::vector<Message<Kind>> messages;;) {
    h1::HeadFinder finder;
    Result<std::size_t> size = std::size_t{0};
    while ((size = finder.find_end(connection.input.view())) && *size == 0) {
      if (!connection.more()) return messages;
    }
    if (!size) return messages;
    auto parsed = Kind::parse({connection.input.take(*size).data(), *size});
    if (!parsed) return messages;

    h1::BodyDecoder decoder(parsed->framing, parsed->head.content_length.value_or(0));
    Message<Kind> message{std::move(parsed->head)};
    do {
      const Result<Chunk> chunk = decoder.decode(connection.input, message.trailers);
      if (!chunk) return messages;
      message.body += chunk->text();
    } while (!decoder.done() && connection.more());
    if (!decoder.end_input()) return messages;
    message.bytes = bytes.substr(0, bytes.size() - connection.unread());
    bytes.remove_prefix(message.bytes.size());
    messages.push_back(std::move(message));
  }
}

template <class Kind>
std::string written(const Message<Kind>& message) {
  // Never flushed: it only collects what the writer queues.
  net::Stream stream(fuzz::socket_pair().first, net::Peer::upstream);
  h1::Writer writer(stream);
  Kind::start(writer, message.head);
  const std::string_view body = message.body;
  writer.write(body.substr(0, body.size() / 2));
  writer.write(body.substr(body.size() / 2));
  writer.finish(message.trailers);
  const std::span<char> queued = stream.wire().output().take(stream.unsent());
  return {queued.begin(), queued.end()};
}

template <class Kind>
void check_accepted(const Message<Kind>& message, std::string_view from_here_on) {
  const SecondOpinion other(Kind::type, from_here_on);
  if (!other.fault.empty()) return;
  require(other.is_whole && other.size == message.bytes.size() && other.body == message.body,
          "another parser frames this differently: " + printable(message.bytes));
}

template <class Kind>
void check_written(const Message<Kind>& message, const std::string& text) {
  // Writing adds a few bytes and fields, which may take a head at its limit over it.
  if (text.size() > max_head_size || message.head.fields.size() + 4 > max_fields) return;
  const std::vector<Message<Kind>> again = read_all<Kind>(text, text.size());
  require(again.size() == 1 && written(again.front()) == text, "what we wrote reads differently: " + printable(text));

  // The other parser refuses the greatest lengths, which a 304 can state without a body.
  if (!Kind::is_relayed(message.head) || message.head.content_length > std::uint64_t{INT64_MAX}) return;
  const SecondOpinion other(Kind::type, text + "more");
  require(other.is_whole && other.size == text.size() && other.body == message.body,
          "another parser does not frame what we wrote: " + other.fault + " " + printable(text));
  auto found = other.fields.begin();
  for (const Field field : message.head.fields) {
    found = std::find(found, other.fields.end(), std::pair<std::string, std::string>(field.name, field.value));
    require(found++ != other.fields.end(), "another parser misses a field: " + printable(text));
  }
}

template <class Kind>
void check(std::string_view bytes) {
  const std::vector<Message<Kind>> whole = read_all<Kind>(bytes, bytes.size());
  for (const std::size_t piece : {1U, 7U}) {
    const std::vector<Message<Kind>> cut = read_all<Kind>(bytes, piece);
    const auto same = [](const Message<Kind>& a, const Message<Kind>& b) {
      return a.bytes == b.bytes && written(a) == written(b);
    };
    require(std::ranges::equal(cut, whole, same), "the cuts matter");
  }
  for (const Message<Kind>& message : whole) {
    check_accepted(message, bytes);
    check_written(message, written(message));
    bytes.remove_prefix(message.bytes.size());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static net::Loop loop(system_clock());
  loop.enter();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check<Requests>(bytes);
  check<Responses>(bytes);
  return 0;
}
