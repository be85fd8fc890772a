#include "proxy/http/h1/reader.hpp"

namespace penstock::http::h1 {

Error blame(const net::Stream& stream, Error error) {
  if (stream.peer() == net::Peer::client) return error;
  return {Reason::upstream_failed, "the upstream's response is malformed: " + error.message};
}

net::Task<Result<std::string_view>> read_head_text(net::Stream& stream) {
  net::Buffer& input = stream.input();
  for (HeadFinder finder(sender_of(stream));;) {
    // RFC 9112 2.2: a stray line end may follow a body.
    while (input.view().starts_with("\r\n")) {
      input.take(2);
      finder = HeadFinder(sender_of(stream));
    }
    // Other protocols may never send the line end that would show them up.
    if (!input.empty() && input.view().front() != '\r' && !is_token(input.view().substr(0, 1))) {
      co_return blame(stream, Error{Reason::bad_request, "this is not HTTP/1.1"});
    }
    const Result<std::size_t> size = finder.find_end(input.view());
    if (!size) co_return blame(stream, size.error());
    if (*size > 0) co_return std::string_view(input.take(*size).data(), *size);
    if (const net::Input outcome = co_await stream.fill(); outcome != net::Input::data) co_return stream.broken();
  }
}

net::Task<Result<Chunk>> BodyReader::read() {
  for (;;) {
    const Result<Chunk> chunk = decoder_.decode(stream_.input(), trailers());
    if (!chunk) {
      failed_ = true;
      co_return blame(stream_, chunk.error());
    }
    if (chunk->last || !chunk->data.empty()) co_return *chunk;
    const net::Input outcome = co_await stream_.fill();
    if (outcome == net::Input::failed || (outcome == net::Input::end && !decoder_.end_input())) {
      failed_ = true;
      co_return stream_.broken();
    }
  }
}

}  // namespace penstock::http::h1
