#include "proxy/http/h1/writer.hpp"

#include <array>
#include <charconv>

#include "proxy/http/grpc.hpp"

namespace penstock::http::h1 {
namespace {

constexpr std::string_view upgrade_line = "Upgrade: websocket\r\n";

void append_number(std::string& out, std::uint64_t number, int base = 10) {
  std::array<char, 20> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr);
}

void append_fields(std::string& out, const Fields& fields) {
  for (const Field field : fields) out.append(field.name).append(": ").append(field.value).append("\r\n");
}

void append_ending(std::string& out, const Head& head, Framing framing, std::string_view connection) {
  append_fields(out, head.fields);
  if (head.content_length && framing != Framing::chunked) {
    append_number(out.append("Content-Length: "), *head.content_length);
    out.append("\r\n");
  }
  if (framing == Framing::chunked) out.append("Transfer-Encoding: chunked\r\n");
  if (!connection.empty()) out.append("Connection: ").append(connection).append("\r\n");
  out.append("\r\n");
}

std::string& empty_scratch() {
  thread_local std::string scratch;
  scratch.clear();
  return scratch;
}

}  // namespace

Framing framing_for(const Head& head) {
  if (!head.has_body) return Framing::none;
  // HTTP/2 can have both a length and trailers. Here only chunks can carry the trailers.
  return head.content_length && !head.fields.find("Trailer") && !is_grpc(head) ? Framing::length : Framing::chunked;
}

void append_request_head(std::string& out, const RequestHead& head) {
  out.append(head.websocket ? std::string_view("GET") : head.method);
  out.append(" ").append(head.is_connect() ? head.authority : head.target);
  out.append(" HTTP/1.1\r\nHost: ").append(head.stated_authority()).append("\r\n");
  const bool has_te = head.fields.find("TE").has_value();
  if (!head.websocket) return append_ending(out, head, framing_for(head), has_te ? "TE" : "");
  append_ending(out.append(upgrade_line), head, Framing::none, has_te ? "Upgrade, TE" : "Upgrade");
}

void append_response_head(std::string& out, const ResponseHead& head, Framing framing, std::string_view connection) {
  append_number(out.append("HTTP/1.1 "), static_cast<std::uint64_t>(head.status));
  out.append(" ").append(head.phrase).append("\r\n");
  if (head.status == 101) out.append(upgrade_line);
  append_ending(out, head, framing, connection);
}

void Writer::start(const RequestHead& head) {
  std::string& text = empty_scratch();
  append_request_head(text, head);
  stream_.write(text);
  framing_ = framing_for(head);
}

void Writer::start(const ResponseHead& head, Framing framing, std::string_view connection) {
  std::string& text = empty_scratch();
  append_response_head(text, head, framing, connection);
  stream_.write(text);
  framing_ = framing;
}

void Writer::write(std::string_view data) {
  if (data.empty() || framing_ == Framing::none) return;
  if (framing_ != Framing::chunked) return stream_.write(data);
  std::string& size_line = empty_scratch();
  append_number(size_line, data.size(), 16);
  stream_.write(size_line.append("\r\n"));
  stream_.write(data);
  stream_.write("\r\n");
}

void Writer::finish(const Fields& trailers) {
  finished_ = true;
  if (framing_ != Framing::chunked) return;
  std::string& text = empty_scratch().append("0\r\n");
  append_fields(text, trailers);
  stream_.write(text.append("\r\n"));
}

net::Task<Status> Writer::flush() { return switched_ && finished_ ? stream_.end_output() : stream_.flush(); }

void Writer::switch_protocols() {
  framing_ = Framing::until_close;
  finished_ = false;
  switched_ = true;
}

}  // namespace penstock::http::h1
