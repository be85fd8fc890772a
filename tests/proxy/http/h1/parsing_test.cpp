#include <gtest/gtest.h>

#include "proxy/http/h1/body_decoder.hpp"
#include "proxy/http/h1/head_parser.hpp"
#include "proxy/http/h1/writer.hpp"

namespace penstock::http::h1 {
namespace {

using namespace std::string_literals;

Result<Parsed<RequestHead>> read_request(const std::string& text) {
  const Result<std::size_t> size = HeadFinder().find_end(text);
  if (!size) return size.error();
  EXPECT_EQ(*size, text.size());
  return parse_request(text);
}

std::string rewritten(const std::string& text) {
  std::string out;
  append_request_head(out, read_request(text)->head);
  return out;
}

std::string post_with(const std::string& fields) { return "POST / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n"; }

/// The body and then its trailers, fed in pieces of this size.
Result<std::string> dechunk(std::string_view wire, std::size_t piece) {
  BodyDecoder decoder(Framing::chunked, 0);
  net::Buffer input;
  Fields trailers;
  std::string body;
  for (std::size_t at = 0; at < wire.size() && !decoder.done(); at += piece) {
    input.append(wire.substr(at, piece));
    const Result<Chunk> chunk = decoder.decode(input, trailers);
    if (!chunk) return chunk.error();
    body += chunk->text();
  }
  for (const Field field : trailers) body.append("|").append(field.name).append("=").append(field.value);
  return decoder.done() ? body : body + "...";
}

TEST(RequestHead, RefusesWhatTwoParsersCouldReadDifferently) {
  for (const std::string& fields : {"Content-Length: 1\r\nTransfer-Encoding: chunked"s,
                                    "Transfer-Encoding: chunked\r\nContent-Length: 1"s,
                                    "Content-Length: 1\r\nContent-Length: 2"s,
                                    "Content-Length: 1, 1"s,
                                    "Content-Length: +1"s,
                                    "Content-Length: 0x1"s,
                                    "Content-Length:"s,
                                    "Content-Length: 99999999999999999999"s,
                                    "Transfer-Encoding: gzip"s,
                                    "Transfer-Encoding: chunked, gzip"s,
                                    "Transfer-Encoding: gzip, chunked"s,
                                    "Transfer-Encoding: identity"s,
                                    "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"s,
                                    "Transfer-Encoding : chunked"s,
                                    "Transfer-Encoding:\r\n chunked"s,
                                    "Transfer-Encoding: \x0b"
                                    "chunked"s,
                                    "Host: b"s,
                                    "A: b\nC: d"s,
                                    "A: b\rC: d"s,
                                    "A: b\0c"s,
                                    ": b"s,
                                    "Connection: a" + std::string(512, ','),
                                    "No colon"s}) {
    const auto parsed = read_request(post_with(fields));
    ASSERT_FALSE(parsed) << fields;
    EXPECT_EQ(parsed.error().reason, Reason::bad_request) << fields;
  }
}

TEST(RequestHead, RefusesABadFirstLine) {
  for (const char* line :
       {"GET /", "GET / HTTP/2.0", "GET  / HTTP/1.1", "GET /a b HTTP/1.1", "GET /a#b HTTP/1.1", "GET a HTTP/1.1",
        "GET * HTTP/1.1", "GET ftp://a/ HTTP/1.1", "GET http:///a HTTP/1.1", "GET /\t HTTP/1.1", "G(T / HTTP/1.1"}) {
    EXPECT_FALSE(read_request(line + "\r\nHost: a\r\n\r\n"s)) << line;
  }
  EXPECT_FALSE(read_request("GET / HTTP/1.1\r\n\r\n"));
  EXPECT_FALSE(read_request("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"));
  EXPECT_FALSE(read_request("CONNECT a:443 HTTP/1.1\r\nContent-Length: 5\r\n\r\n"));
}

TEST(RequestHead, IsWrittenAfreshWithOrderCaseAndTargetKept) {
  EXPECT_EQ(rewritten("PUT HTTP://A.test/@s%2fp?q=%41 HTTP/1.1\r\nx-B:  1 \r\nhost: A.test\r\nX-a: 2\r\nx-B: 3\r\n"
                      "content-length: 0\r\n\r\n"),
            "PUT /@s%2fp?q=%41 HTTP/1.1\r\nHost: A.test\r\nx-B: 1\r\nX-a: 2\r\nx-B: 3\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(rewritten("GET http://a?q HTTP/1.0\r\n\r\n"), "GET /?q HTTP/1.1\r\nHost: a\r\n\r\n");
}

TEST(RequestHead, ConnectionRemovesItsFieldsButNeverTheFraming) {
  EXPECT_EQ(rewritten(post_with("Connection: x-a, content-length, host, upgrade\r\nX-A: 1\r\nUpgrade: h2c\r\n"
                                "Keep-Alive: 5\r\nTE: gzip, trailers\r\nContent-Length: 3")),
            "POST / HTTP/1.1\r\nHost: a\r\nTE: trailers\r\nContent-Length: 3\r\nConnection: TE\r\n\r\n");
}

TEST(RequestHead, HoldsToItsLimitsExactly) {
  const std::size_t padding = max_head_size - post_with("A: ").size();
  EXPECT_TRUE(read_request(post_with("A: " + std::string(padding, 'x'))));
  EXPECT_EQ(read_request(post_with("A: " + std::string(padding + 1, 'x'))).error().status, 431);
  EXPECT_EQ(read_request("GET /" + std::string(max_head_size, 'x')).error().status, 414);
  std::string fields = "A: 1";
  for (std::size_t count = 2; count < max_fields; ++count) fields += "\r\nA: 1";
  EXPECT_TRUE(read_request(post_with(fields)));
  EXPECT_EQ(read_request(post_with(fields + "\r\nA: 1")).error().status, 431);
}

TEST(ResponseHead, MethodAndStatusSayWhetherThereIsABody) {
  const auto framing = [](const std::string& rest, const char* method) {
    return parse_response("HTTP/1.1 " + rest + "\r\n\r\n", method)->framing;
  };
  EXPECT_EQ(framing("200 OK\r\nContent-Length: 5", "GET"), Framing::length);
  EXPECT_EQ(framing("200 OK\r\nContent-Length: 5", "HEAD"), Framing::none);
  EXPECT_EQ(framing("304 X\r\nTransfer-Encoding: chunked", "GET"), Framing::none);
  EXPECT_EQ(framing("204 X\r\nContent-Length: 5", "GET"), Framing::none);
  EXPECT_EQ(framing("103 X", "GET"), Framing::none);
  EXPECT_EQ(framing("200", "GET"), Framing::until_close);
}

TEST(Chunks, DecodeTheSameHoweverTheyArrive) {
  const std::string wire =
      "3;a=\"b\"\r\nabc\r\n00A ;x\r\n0123456789\r\n0\r\nSum: 1\r\nContent-Length: 9\r\nHost: b\r\n\r\n";
  for (std::size_t piece = 1; piece <= wire.size(); ++piece) EXPECT_EQ(*dechunk(wire, piece), "abc0123456789|Sum=1");
  EXPECT_EQ(*dechunk("3\r\nabc\r\n0\r\n", 1), "abc...");
}

TEST(Chunks, RefuseLaxSpellings) {
  for (const std::string& wire :
       {"3\nabc\r\n"s, "3\r\nabcd\r\n"s, "3\r\nabc\n0\r\n"s, "0x3\r\n"s, "-1\r\n"s, " 3\r\n"s, "3 \r\n"s, "\r\n"s,
        "3;a\rb\r\n"s, "10000000000000000\r\n"s, "0\r\n a: b\r\n\r\n"s, "3;" + std::string(5000, 'x')}) {
    EXPECT_FALSE(dechunk(wire, 1)) << wire;
    EXPECT_FALSE(dechunk(wire, wire.size())) << wire;
  }
}

}  // namespace
}  // namespace penstock::http::h1
