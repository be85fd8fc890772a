#include <array>
#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "proxy/http/codings/decoder.hpp"
#include "proxy/http/codings/encoder.hpp"

namespace penstock::http::codings {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string words(std::size_t size) {
  std::minstd_rand random(size);
  std::string text;
  while (text.size() < size) text += "word" + std::to_string(random() % 5000) + ' ';
  return text.substr(0, size);
}

std::string encoded(Coding coding, std::string_view text) {
  const auto encoder = make_encoder(coding, text.size());
  std::string out;
  EXPECT_TRUE(encoder->encode(text.substr(0, text.size() / 2), false, out));
  EXPECT_TRUE(encoder->encode(text.substr(text.size() / 2), true, out));
  return out;
}

/// The text, or "error: " and why.
std::string decoded(Decoder& decoder, std::string_view bytes, std::size_t piece_size = 4096) {
  std::string text;
  std::array<char, 1000> room{};
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    for (std::string_view piece = bytes.substr(at, piece_size); !piece.empty() || decoder.has_output();) {
      const Result<std::span<char>> part = decoder.decode(piece, room);
      if (!part) return "error: " + part.error().message;
      text.append(part->data(), part->size());
    }
  }
  return text;
}

class EachCoding : public testing::TestWithParam<Coding> {};
INSTANTIATE_TEST_SUITE_P(, EachCoding,
                         testing::Values(Coding::gzip, Coding::deflate, Coding::raw_deflate, Coding::brotli,
                                         Coding::zstd));

TEST_P(EachCoding, DecodesWhatWasEncodedHoweverItIsCut) {
  for (const std::size_t size : {0, 1, 1000, 2000, 300'000}) {
    const std::string text = words(size);
    const std::string bytes = encoded(GetParam(), text);
    for (const std::size_t piece_size : {1, 7, 1 << 20}) {
      const auto decoder = make_decoder(GetParam() == Coding::raw_deflate ? Coding::deflate : GetParam());
      EXPECT_TRUE(decoded(*decoder, bytes, piece_size) == text) << size << " in pieces of " << piece_size;
      EXPECT_TRUE(decoder->is_complete());
      EXPECT_EQ(decoder->settled(), bytes.size());
      EXPECT_EQ(decoder->coding(), GetParam());
    }
  }
}

TEST_P(EachCoding, IsIncompleteWhereverItIsCutShort) {
  const std::string bytes = encoded(GetParam(), words(200));
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    const auto decoder = make_decoder(GetParam());
    decoded(*decoder, bytes.substr(0, size));
    EXPECT_FALSE(decoder->is_complete()) << size;
  }
}

TEST_P(EachCoding, RefusesOtherBytes) {
  EXPECT_THAT(decoded(*make_decoder(GetParam()), std::string(100, '\xff')), HasSubstr("error: it is not valid"));
  if (GetParam() == Coding::gzip) return;
  EXPECT_THAT(decoded(*make_decoder(GetParam()), encoded(GetParam(), "text") + "more"), HasSubstr("error: "));
}

TEST(Gzip, ReadsEveryMemberAndNotesWhatTrails) {
  const auto decoder = make_decoder(Coding::gzip);
  const std::string member = encoded(Coding::gzip, "one ");
  EXPECT_EQ(decoded(*decoder, member + member + "\0\0"s + member), "one one one ");
  EXPECT_FALSE(decoder->is_in_metadata());
  EXPECT_EQ(decoded(*decoder, member.substr(0, 5)), "");
  EXPECT_TRUE(decoder->is_in_metadata());
  EXPECT_EQ(decoded(*decoder, member.substr(5) + "trailing"), "one ");
  EXPECT_TRUE(decoder->is_in_metadata() && decoder->is_complete());
}

TEST(Zstd, PassesOverSkippableFrames) {
  const auto decoder = make_decoder(Coding::zstd);
  const std::string frame = encoded(Coding::zstd, "one ");
  EXPECT_EQ(decoded(*decoder, frame + "\x53\x2a\x4d\x18\x04\0\0\0no"s), "one ");
  EXPECT_TRUE(decoder->is_in_metadata());
  EXPECT_EQ(decoded(*decoder, "te" + frame), "one ");
}

TEST(Zstd, DoesNotSettlePartOfABlock) {
  const auto decoder = make_decoder(Coding::zstd);
  const std::string bytes = encoded(Coding::zstd, words(200'000));
  const std::size_t most = bytes.size() - 10;
  EXPECT_EQ(decoded(*decoder, bytes.substr(0, most), most).size(), 128 * 1024);
  EXPECT_GT(decoder->settled(), bytes.size() / 2);
  EXPECT_LT(decoder->settled(), bytes.size() * 3 / 4);
}

TEST(Zstd, RefusesAWindowOver8MiB) {
  const auto with_window = [](char descriptor) { return "\x28\xb5\x2f\xfd\0"s + descriptor + "\x09\0\0x"s; };
  EXPECT_EQ(decoded(*make_decoder(Coding::zstd), with_window(13 << 3)), "x");
  EXPECT_THAT(decoded(*make_decoder(Coding::zstd), with_window(14 << 3)), HasSubstr("window of up to 8 MiB"));
}

TEST(Decoder, StopsABomb) {
  const std::string zeros(2 * free_expansion, '\0');
  EXPECT_THAT(decoded(*make_decoder(Coding::zstd), encoded(Coding::zstd, zeros)).substr(0, 99),
              HasSubstr("1100 times"));
  EXPECT_EQ(decoded(*make_decoder(Coding::gzip), encoded(Coding::gzip, zeros)).size(), zeros.size());
}

std::string grpc_message(char flag, const std::string& payload) {
  return flag + "\0\0"s + static_cast<char>(payload.size() >> 8U) + static_cast<char>(payload.size()) + payload;
}

TEST(Grpc, DecodesTheMessagesThatSaySo) {
  const std::string text = words(2000);
  const std::string packed = grpc_message(1, encoded(Coding::gzip, text));
  const std::string body = packed + grpc_message(0, "plain") + grpc_message(1, "") + packed;
  const std::string expected = text + "plain" + text;
  for (const std::size_t piece_size : {1, 9, 1 << 20}) {
    const auto decoder = make_grpc_decoder(Coding::gzip);
    EXPECT_EQ(decoded(*decoder, body, piece_size), expected);
    EXPECT_TRUE(decoder->is_complete());
    EXPECT_EQ(decoder->settled(), body.size());
  }
  const std::string cut_short = grpc_message(1, encoded(Coding::gzip, text).substr(0, 50));
  EXPECT_THAT(decoded(*make_grpc_decoder(Coding::gzip), cut_short), HasSubstr("ends before"));
}

Fields fields_of(std::initializer_list<std::string_view> values) {
  Fields fields;
  for (const std::string_view value : values) fields.add("Name", value);
  return fields;
}

TEST(Coding, IsOneKnownName) {
  EXPECT_EQ(coding_in(fields_of({}), "name"), Coding::identity);
  EXPECT_EQ(coding_in(fields_of({"aws-chunked"}), "name"), Coding::identity);
  EXPECT_EQ(coding_in(fields_of({"identity, X-GZIP,"}), "name"), Coding::gzip);
  for (const Fields& fields : {fields_of({"compress"}), fields_of({"gzip, br"}), fields_of({"gzip", "gzip"}),
                               fields_of({"gzip,aws-chunked"}), fields_of({"gzip;q=1"})}) {
    EXPECT_EQ(coding_in(fields, "name"), std::nullopt) << fields[0].value;
  }
}

TEST(Coding, OnlyReadableOnesAreOffered) {
  const auto offered = [](std::initializer_list<std::string_view> values) {
    Fields fields = fields_of(values);
    offer_only_readable(fields, "name");
    return std::string(fields.find("name").value_or("absent"));
  };
  EXPECT_EQ(offered({}), "absent");
  EXPECT_EQ(offered({"br;q=1.0,GZIP"}), "br;q=1.0,GZIP");
  EXPECT_EQ(offered({"gzip ;q=0.5, dcb", "*, zstd"}), "gzip ;q=0.5, zstd");
  EXPECT_EQ(offered({"compress"}), "identity");
}

}  // namespace
}  // namespace penstock::http::codings
