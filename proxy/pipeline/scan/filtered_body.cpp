#include "proxy/pipeline/scan/filtered_body.hpp"

#include "proxy/pipeline/scan/compressed_body.hpp"
#include "proxy/pipeline/scan/login_body.hpp"
#include "proxy/pipeline/scan/plain_body.hpp"

namespace penstock::pipeline {

namespace {

using http::codings::Coding;

bool has_type(const http::Head& head, std::string_view family) {
  return equals_ignoring_case(head.fields.find("Content-Type").value_or("").substr(0, family.size()), family);
}

/// Connect's streams frame their messages as gRPC does, and name the coding in a field of their own.
bool is_connect_stream(const http::Head& head) { return has_type(head, "application/connect+"); }

std::optional<Coding> coding_of_messages(const http::Head& head) {
  if (is_connect_stream(head)) return http::codings::coding_in(head.fields, "Connect-Content-Encoding");
  if (has_type(head, "application/grpc")) return http::codings::coding_in(head.fields, "grpc-encoding");
  return Coding::identity;
}

}  // namespace

void FilteredBody::open_as_it_is(const http::Head& head, SecretFilter& filter) {
  if (filter.is_active()) filtered_ = std::make_unique<PlainBody>(source_, head, filter, Content::unknown, false);
}

void FilteredBody::open_login(const http::RequestHead& request, SecretFilter& filter, Content content,
                              const Host& host) {
  if (filter.is_active()) filtered_ = std::make_unique<LoginBody>(source_, request, filter, content, host);
}

Status FilteredBody::open(const http::Head& head, SecretFilter& filter, Content content) {
  if (!filter.is_active()) return {};
  std::optional<Coding> of_body = Coding::identity;
  std::optional<Coding> of_messages = Coding::identity;
  if (head.has_body) {
    of_body = http::codings::coding_in(head.fields, "Content-Encoding");
    of_messages = coding_of_messages(head);
  }
  const bool has_messages = head.has_body && (http::is_grpc(head) || is_connect_stream(head));
  const bool by_message = of_messages != Coding::identity;
  std::optional<Coding> coding = by_message ? of_messages : of_body;
  // Messages under another coding, or under gRPC-Web's base64, are two layers.
  if (by_message && (of_body != Coding::identity || !has_messages)) coding.reset();

  if (!coding && filter.action() != redaction::Action::log) {
    return filter.unscannable("its encoding is not just one of gzip, deflate, br and zstd");
  }
  if (!coding || coding == Coding::identity) {
    filtered_ = std::make_unique<PlainBody>(source_, head, filter, content, has_messages);
    return {};
  }
  // A message cannot be encoded again, so a guess must not cut it even if it is JSON.
  if (by_message) content = Content::unmaskable;
  auto compressed = std::make_unique<CompressedBody>(source_, head, filter, content, *coding, by_message);
  compressed_ = compressed.get();
  filtered_ = std::move(compressed);
  return {};
}

}  // namespace penstock::pipeline
