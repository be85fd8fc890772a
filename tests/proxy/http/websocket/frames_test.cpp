#include "tests/proxy/http/websocket/frames.hpp"

#include <random>

#include <gmock/gmock.h>

#include "proxy/http/websocket/frame_writer.hpp"

namespace penstock::testing {
namespace {

using namespace std::string_literals;
using enum http::websocket::Opcode;
using http::websocket::FrameWriter;
using net::Peer;

std::string output_of(FrameWriter& writer) {
  const std::span<char> output = writer.take_output();
  return {output.begin(), output.end()};
}

TEST(WebSocketFrames, TheExamplesOfTheRfcAreRead) {
  EXPECT_EQ(*decode({"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"}, Peer::client), (Frames{{text, "Hello"}}));
  EXPECT_EQ(*decode({"\x01\x03Hel\x80\x02lo"}, Peer::upstream), (Frames{{text, "Hel", false}, {continuation, "lo"}}));
}

TEST(WebSocketFrames, ACutAtAnyOffsetChangesNothing) {
  const Frames frames{{text, ""},
                      {binary, std::string(126, 'a'), false},
                      {ping, std::string(125, 'p')},
                      {continuation, "", false},
                      {continuation, "the rest"},
                      {pong, ""},
                      {http::websocket::Opcode::close, "\x03\xe8 bye"}};
  for (const Peer sender : {Peer::client, Peer::upstream}) {
    const std::string bytes = encode(frames, sender) + "what follows a Close";
    for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
      EXPECT_EQ(*decode({bytes.substr(0, cut), bytes.substr(cut)}, sender), frames) << cut;
    }
  }
}

TEST(WebSocketFrames, AContinuationKnowsTheKindOfItsMessage) {
  std::string bytes = encode({{binary, "a", false}, {ping, ""}, {continuation, "b"}, {text, "c"}}, Peer::upstream);
  std::span<char> input(bytes);
  http::websocket::FrameParser parser(Peer::upstream);
  for (const auto kind : {binary, ping, binary, text}) {
    EXPECT_THAT(*parser.next(input), ::testing::Optional(::testing::Field(&http::websocket::Piece::kind, kind)));
  }
}

TEST(WebSocketFrames, FaultsAreNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {"\xc1\x00"s, "reserved bit"},
      {"\x91\x00"s, "reserved bit"},
      {"\x83\x00"s, "reserved opcode"},
      {"\x8b\x00"s, "reserved opcode"},
      {"\x81\x80"s, "is masked"},
      {"\x09\x00"s, "fragment of a control"},
      {"\x89\x7e"s, "over 125"},
      {"\x88\x01"s, "half a close code"},
      {"\x80\x00"s, "continues no message"},
      {"\x01\x00\x81\x00"s, "inside another"},
      {"\x82\x7e\x00\x7d"s, "shortest form"},
      {"\x82\x7f\0\0\0\0\0\0\xff\xff"s, "shortest form"},
      {"\x82\x7f\x80\0\0\0\0\0\0\0"s, "63 bits"},
  };
  for (const auto& [bytes, complaint] : cases) {
    const Result<Frames> frames = decode({bytes}, Peer::upstream);
    ASSERT_FALSE(frames) << complaint;
    EXPECT_THAT(frames.error().message, ::testing::HasSubstr(complaint));
    EXPECT_EQ(frames.error().reason, Reason::upstream_failed);
  }
  EXPECT_EQ(decode({"\x81\x00"s}, Peer::client).error().reason, Reason::bad_request);
}

TEST(WebSocketFrames, EveryLengthIsWrittenWholeFromSeededPieces) {
  std::mt19937 random(6455);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (const std::size_t size : {0, 1, 125, 126, 65535, 65536, 300000}) {
    std::string payload(size, 0);
    for (char& byte : payload) byte = static_cast<char>(random());
    FrameWriter writer(Peer::client);
    writer.begin_data_frame({binary, true, size});
    std::vector<std::string> reads;
    for (std::size_t at = 0, step = 0; at <= size; at += step) {
      step = 1 + random() % 200;
      writer.add_payload(std::string_view(payload).substr(at, step));
      reads.push_back(output_of(writer));
    }
    EXPECT_TRUE(*decode(reads, Peer::client) == (Frames{{binary, payload}})) << size;
  }
}

TEST(WebSocketFrames, APingPassesAHugeFragmentWhoseEndLags) {
  const std::string front(FrameWriter::max_waiting_fragment, 'a');
  const std::string end(FrameWriter::max_lag, 'z');
  FrameWriter writer(Peer::upstream);
  writer.begin_data_frame({text, false, front.size() + end.size()});
  writer.add_payload(front);
  writer.add_control_frame(ping, "");
  writer.add_payload(end);
  EXPECT_TRUE(output_of(writer) ==
              encode({{text, front, false}, {ping, ""}, {continuation, end, false}}, Peer::upstream));
}

}  // namespace
}  // namespace penstock::testing
