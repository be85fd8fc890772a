#include <gtest/gtest.h>

#include "policy/rules/credentials/aws_scope.hpp"
#include "proxy/credentials/aws/chunks.hpp"

namespace penstock::credentials::aws {
namespace {

std::string scope_of(std::string_view host, const policy::AwsScope& stated = {}) {
  const Result<policy::AwsScope> scope = policy::aws_scope_for(host, stated);
  return scope ? scope->region + '/' + scope->service : "none";
}

TEST(AwsScope, FollowsTheHost) {
  constexpr std::pair<std::string_view, std::string_view> cases[] = {
      {"sqs.eu-west-2.amazonaws.com", "eu-west-2/sqs"},
      {"s3.amazonaws.com", "us-east-1/s3"},
      {"iam.amazonaws.com", "us-east-1/iam"},
      {"my.bucket.s3.dualstack.ap-southeast-2.amazonaws.com", "ap-southeast-2/s3"},
      {"bucket.s3-us-west-2.amazonaws.com", "us-west-2/s3"},
      {"iam.eu-west-1.s3.amazonaws.com", "us-east-1/s3"},  // A bucket that is named like a service.
      {"point-1.s3-accesspoint.us-east-2.amazonaws.com", "us-east-2/s3"},
      {"kms-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1/kms"},
      {"sts.cn-north-1.amazonaws.com.cn", "cn-north-1/sts"},
      {"bedrock-runtime.us-east-1.amazonaws.com", "us-east-1/bedrock"},
      {"bedrock-agentcore-control.us-east-1.amazonaws.com", "us-east-1/bedrock-agentcore"},
      {"abc-ats.iot.eu-west-1.amazonaws.com", "eu-west-1/iotdata"},
      {"metering.marketplace.us-east-1.amazonaws.com", "us-east-1/aws-marketplace"},
      {"sms-voice.pinpoint.us-east-1.amazonaws.com", "us-east-1/sms-voice"},
      {"pinpoint.us-east-1.amazonaws.com", "us-east-1/mobiletargeting"},
      {"api.ecr.us-east-1.amazonaws.com", "us-east-1/ecr"},
      {"abc.execute-api.us-east-1.amazonaws.com", "us-east-1/execute-api"},
      {"search-logs.eu-west-1.es.amazonaws.com", "eu-west-1/es"},
      {"vpce-1.sqs.us-east-1.vpce.amazonaws.com", "us-east-1/sqs"},
      {"ec2.us-west-2.api.aws", "us-west-2/ec2"},
      {"abc.lambda-url.us-east-1.on.aws", "us-east-1/lambda"},
      {"bucket.s3-accelerate.amazonaws.com", "none"},
      {"ec2-1-2-3-4.us-west-2.compute.amazonaws.com", "none"},
      {"us-east-1.amazonaws.com", "none"},
      {"amazonaws.com", "none"},
      {"s3.us-east-1.amazonaws.com.example", "none"},
  };
  for (const auto& [host, expected] : cases) EXPECT_EQ(scope_of(host), expected) << host;
  EXPECT_EQ(scope_of("bucket.s3-accelerate.amazonaws.com", {"eu-west-1", ""}), "eu-west-1/s3");
  EXPECT_EQ(scope_of("sqs.eu-west-2.amazonaws.com", {"", "sns"}), "eu-west-2/sns");
}

/// The data and then the trailers, or the error.
std::string decoded(std::string body, std::uint64_t size, std::size_t step) {
  ChunkDecoder decoder(size);
  std::string text;
  for (std::size_t at = 0; at < body.size(); at += step) {
    const std::span<char> piece = std::span(body).subspan(at, std::min(step, body.size() - at));
    const Result<std::size_t> count = decoder.decode(piece, at + step >= body.size());
    if (!count) return count.error().message;
    text.append(piece.data(), *count);
  }
  for (const http::Field field : decoder.trailers()) text.append("|").append(field.name).append("=") += field.value;
  return text;
}

TEST(AwsChunks, DecodeTheSameHoweverTheyAreCut) {
  const std::string end = "5\r\nhello\r\n0\r\n";
  const std::pair<std::string, std::string_view> cases[] = {
      {"2;chunk-signature=ab\r\nhe\r\n3;chunk-signature=cd\r\nl\r\n\r\n0;chunk-signature=ef\r\n\r\n", "hel\r\n"},
      {end + "x-amz-checksum-crc32:AA==\n\r\nx-amz-trailer-signature:ab\r\n\r\n", "hello|x-amz-checksum-crc32=AA=="},
      {"6\r\nhello!\r\n0\r\n\r\n", "the aws-chunked body does not match x-amz-decoded-content-length"},
      {"4\r\nhell\r\n0\r\n\r\n", "the aws-chunked body does not match x-amz-decoded-content-length"},
      {"4\r\nhello\r\n", "the aws-chunked body has a chunk that is longer than it says"},
      {"-5\r\nhello\r\n", "the aws-chunked body has a chunk whose size is not a hex number"},
      {"5\r\nhello\r\n", "the aws-chunked body ends early"},
      {std::string(600, '0'), "the aws-chunked body has a line that is too long"},
      {end + "authorization:theirs\r\n\r\n", "the aws-chunked body has a trailer that is not a checksum"},
      {end + std::string(20, '\n'), "the aws-chunked body has too many trailers"},
  };
  for (const auto& [body, expected] : cases) {
    for (std::size_t step = 1; step <= body.size(); ++step) ASSERT_EQ(decoded(body, 5, step), expected) << step;
  }
}

TEST(AwsChunks, EncodeOnlyThePromisedSize) {
  const http::Fields trailers;
  std::string out;
  EXPECT_FALSE(ChunkEncoder(3).encode("four", nullptr, out));
  EXPECT_FALSE(ChunkEncoder(5).encode("four", &trailers, out));
  EXPECT_TRUE(ChunkEncoder(4).encode("four", &trailers, out));
  EXPECT_EQ(out, "4\r\nfour\r\n0\r\n\r\n");
}

}  // namespace
}  // namespace penstock::credentials::aws
