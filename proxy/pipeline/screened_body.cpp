#include "proxy/pipeline/screened_body.hpp"

#include "proxy/pipeline/coded_body.hpp"
#include "proxy/pipeline/plain_body.hpp"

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

Status ScreenedBody::open(const http::Head& head, Screen& screen, Nature nature) {
  if (!screen.is_active()) return {};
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

  if (!coding && screen.action() != redaction::Action::log) {
    return screen.unscannable("its encoding is not just one of gzip, deflate, br and zstd");
  }
  if (!coding || coding == Coding::identity) {
    screened_ = std::make_unique<PlainBody>(source_, head, screen, nature, has_messages);
    return {};
  }
  // A message cannot be encoded again, so a guess must not cut it even if it is JSON.
  if (by_message) nature = Nature::fragile;
  auto coded = std::make_unique<CodedBody>(source_, head, screen, nature, *coding, by_message);
  coded_ = coded.get();
  screened_ = std::move(coded);
  return {};
}

}  // namespace penstock::pipeline
