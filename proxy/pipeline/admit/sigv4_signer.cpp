#include "proxy/pipeline/admit/sigv4_signer.hpp"

#include <fmt/format.h>

#include "proxy/credentials/aws/signer.hpp"
#include "proxy/net/fairness/job_pool.hpp"

namespace penstock::pipeline {
namespace {

namespace aws = credentials::aws;

constexpr std::string_view unsigned_chunks = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
constexpr std::string_view decoded_length_field = "x-amz-decoded-content-length";
constexpr std::string_view coding_field = "Content-Encoding";

class Unchunked final : public http::Source {
 public:
  Unchunked(http::Source& source, std::uint64_t size) : source_(source), decoder_(size) {}

  net::Task<Result<http::Chunk>> read() override {
    for (;;) {
      const Result<http::Chunk> chunk = co_await source_.read();
      if (!chunk) co_return chunk.error();
      const Result<std::size_t> size = decoder_.decode(chunk->data, chunk->last);
      if (!size) co_return size.error();
      if (chunk->last) trailers() = std::move(decoder_.trailers());
      if (*size > 0 || chunk->last) co_return http::Chunk{chunk->data.first(*size), chunk->last};
    }
  }

 private:
  http::Source& source_;
  aws::ChunkDecoder decoder_;
};

/// Puts aws-chunked among the body's codings, or takes it out.
void list_chunks(http::Fields& fields, bool listed) {
  std::string codings;
  const auto add = [&](std::string_view coding) { codings.append(codings.empty() ? "" : ",").append(coding); };
  for (const http::Field field : fields) {
    for (std::string_view rest = field.is(coding_field) ? field.value : ""; !rest.empty();) {
      const std::string_view coding = trim(take_until(rest, ','));
      if (!coding.empty() && !equals_ignoring_case(coding, "aws-chunked")) add(coding);
    }
  }
  if (listed) add("aws-chunked");
  fields.remove(coding_field);
  if (!codings.empty()) fields.add(coding_field, codings);
}

// Lambda takes 70 MB in one call, and Bedrock 25 MB.
constexpr std::size_t max_signed_size = std::size_t{128} << 20U;

Error too_large() {
  return {Reason::too_large, "outside S3, a body that is signed with SigV4 may be at most 128 MiB; send it in parts",
          413};
}

net::Task<std::string> hash_elsewhere(const std::shared_ptr<const std::string>& body) {
  return net::offload(body->size(), [body] { return aws::hash_of(*body); });
}

}  // namespace

Result<http::Source*> SigV4Signer::open(http::Source& from_client) {
  data_ = &from_client;
  if (Status signable = read_claim(); !signable) return signable.error();
  return data_;
}

Status SigV4Signer::read_claim() {
  Result<policy::AwsScope> scope = policy::aws_scope_for(host_.text(), {how_.region, how_.service});
  if (!scope) return scope.error();
  scope_ = std::move(*scope);
  aws::remove_signature(request_);

  const std::string claim(request_.fields.find(aws::payload_field).value_or(""));
  states_payload_ = !claim.empty() || scope_.is_s3() || scope_.service == "aoss" || scope_.service == "glacier";
  request_.fields.remove(aws::payload_field);
  if (claim.starts_with("STREAMING-")) {
    const bool has_trailer = claim.ends_with("-PAYLOAD-TRAILER");
    if (scope_.is_s3() && (has_trailer || claim.ends_with("-PAYLOAD"))) return open_chunks(has_trailer);
    return Error{Reason::bad_request, "only an upload to S3 can be signed as a stream; send the body whole"};
  }
  if (!scope_.is_s3()) {
    if (claim == aws::unsigned_payload) payload_ = claim;
    if (request_.content_length.value_or(0) > max_signed_size) return too_large();
  } else if (!claim.empty()) {
    // S3 checks the client's hash against what arrives. Seeing the field, the filter leaves the body unchanged.
    request_.fields.set(aws::payload_field, claim);
  }
  return {};
}

Status SigV4Signer::open_chunks(bool has_trailer) {
  const auto size = parse_unsigned(request_.fields.find(decoded_length_field).value_or(""));
  if (!size || !request_.has_body) {
    return Error{Reason::bad_request, fmt::format("an aws-chunked upload needs a body and {}", decoded_length_field)};
  }
  unchunked_ = std::make_unique<Unchunked>(*data_, *size);
  data_ = unchunked_.get();
  request_.content_length = size;
  list_chunks(request_.fields, false);
  if (has_trailer) {
    request_.fields.set(aws::payload_field, unsigned_chunks);
    encoder_.emplace(*size, request_.fields.find("x-amz-trailer").value_or(""));
  } else {
    request_.fields.remove(decoded_length_field);
  }
  return {};
}

net::Task<Result<http::Source*>> SigV4Signer::prepare(http::Source& filtered) {
  filtered_ = &filtered;
  if (scope_.is_s3()) {
    payload_ = request_.fields.find(aws::payload_field).value_or(request_.has_body ? aws::unsigned_payload : "");
  } else if (request_.has_body) {
    filtered_ = &held_.emplace(filtered, context_.account(), context_.idle_timeout(), max_signed_size);
    held_->expect(request_.content_length.value_or(0));
    const Status held = co_await held_->hold_all();
    if (!held) co_return held.error().reason == Reason::too_large ? too_large() : held.error();
    request_.content_length = held_->content().size();
    if (payload_.empty()) {
      net::Task<std::string> hashing = hash_elsewhere(held_->share());
      payload_ = co_await hashing;
    }
  }
  if (payload_.empty()) payload_ = aws::hash_of("");
  if (states_payload_) request_.fields.set(aws::payload_field, payload_);
  if (encoder_) {
    list_chunks(request_.fields, true);
    request_.content_length = encoder_->framed_size();
  }
  co_return static_cast<http::Source*>(this);
}

void SigV4Signer::sign(const credentials::Injection& keys) {
  aws::sign(request_, payload_, aws::keys_of(keys.key_id, keys.value, keys.session_token), scope_,
            system_clock().wall_time());
}

net::Task<Result<http::Chunk>> SigV4Signer::read() {
  const Result<http::Chunk> chunk = co_await filtered_->read();
  if (!chunk || !encoder_) co_return chunk;
  framed_.clear();
  const Status framed = encoder_->encode(chunk->text(), chunk->last ? &filtered_->trailers() : nullptr, framed_);
  if (!framed) co_return framed.error();
  co_return http::Chunk{framed_, chunk->last};
}

}  // namespace penstock::pipeline
