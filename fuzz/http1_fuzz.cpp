// A connection's bytes mean the same however they are cut, and what we write of a head reads back as that head.

#include <string>

#include "fuzz/target.hpp"
#include "proxy/http/h1/body_decoder.hpp"
#include "proxy/http/h1/writer.hpp"

namespace {

using namespace penstock;
using namespace penstock::http;

struct Requests {
  static auto parse(std::string_view text) { return h1::parse_request(text); }
  static std::string write(const h1::Parsed<RequestHead>& parsed) {
    RequestHead head = parsed.head;
    if (head.stated_authority().empty()) head.host = "a";  // As the pipeline does for HTTP/1.0.
    std::string text;
    h1::append_request_head(text, head);
    return text;
  }
};

struct Responses {
  static auto parse(std::string_view text) { return h1::parse_response(text, "GET"); }
  static std::string write(const h1::Parsed<ResponseHead>& parsed) {
    std::string text;
    h1::append_response_head(text, parsed.head, h1::framing_for(parsed.head), "");
    return text;
  }
};

/// The bytes of a connection, arriving a piece at a time.
struct Arrivals {
  bool more() {
    const std::string_view next = rest.substr(0, piece);
    input.append(next);
    rest.remove_prefix(next.size());
    return !next.empty();
  }

  std::string_view rest;
  std::size_t piece;
  net::Buffer input;
};

template <class Kind>
std::string checked_rewrite(const auto& parsed) {
  std::string text = Kind::write(parsed);
  // Writing adds a few bytes and fields, which may take a head at its limit over it.
  if (text.size() > max_head_size || parsed.head.fields.size() + 4 > max_fields) return text;
  const Result<std::size_t> size = h1::HeadFinder().find_end(text);
  require(size && *size == text.size(), "what we wrote is not one head: " + text);
  const auto again = Kind::parse(text);
  require(again && again->head.has_body == parsed.head.has_body, "what we wrote is framed differently: " + text);
  require(Kind::write(*again) == text, "what we wrote reads differently: " + text);
  return text;
}

/// Every whole message, up to the first fault.
template <class Kind>
std::string transcript(std::string_view bytes, std::size_t piece) {
  Arrivals connection{bytes, piece};
  for (std::string messages;;) {
    h1::HeadFinder finder;
    Result<std::size_t> size = std::size_t{0};
    while ((size = finder.find_end(connection.input.view())) && *size == 0) {
      if (!connection.more()) return messages;
    }
    if (!size) return messages;
    const auto parsed = Kind::parse({connection.input.take(*size).data(), *size});
    if (!parsed) return messages;

    std::string message = checked_rewrite<Kind>(*parsed);
    h1::BodyDecoder decoder(parsed->framing, parsed->head.content_length.value_or(0));
    Fields trailers;
    do {
      const Result<Chunk> chunk = decoder.decode(connection.input, trailers);
      if (!chunk) return messages;
      message += chunk->text();
    } while (!decoder.done() && connection.more());
    if (!decoder.end_input()) return messages;
    for (const Field field : trailers) message.append(field.name).append(field.value);
    messages += message;
  }
}

template <class Kind>
void compare_cuts(std::string_view bytes) {
  const std::string whole = transcript<Kind>(bytes, bytes.size());
  for (const std::size_t piece : {1U, 7U}) require(transcript<Kind>(bytes, piece) == whole, "the cuts matter");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  compare_cuts<Requests>(bytes);
  compare_cuts<Responses>(bytes);
  return 0;
}
