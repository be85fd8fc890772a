#include "proxy/pipeline/screened_body.hpp"

#include "proxy/pipeline/coded_body.hpp"
#include "proxy/pipeline/plain_body.hpp"

namespace penstock::pipeline {

using http::codings::Coding;

Status ScreenedBody::open(const http::Head& head, Screen& screen, Nature nature) {
  if (!screen.is_active()) return {};
  std::optional<Coding> of_body = Coding::identity;
  std::optional<Coding> of_messages = Coding::identity;
  if (head.has_body) of_body = http::codings::coding_in(head.fields, "Content-Encoding");
  if (head.has_body && http::is_grpc(head)) of_messages = http::codings::coding_in(head.fields, "grpc-encoding");
  const bool by_message = of_messages != Coding::identity;
  std::optional<Coding> coding = by_message ? of_messages : of_body;
  if (by_message && of_body != Coding::identity) coding.reset();

  if (!coding && screen.action() != redaction::Action::log) {
    return screen.unscannable("its encoding is not just one of gzip, deflate, br and zstd");
  }
  if (!coding || coding == Coding::identity) {
    screened_ = std::make_unique<PlainBody>(source_, head, screen, nature);
    return {};
  }
  auto coded = std::make_unique<CodedBody>(source_, head, screen, nature, *coding, by_message);
  coded_ = coded.get();
  screened_ = std::move(coded);
  return {};
}

}  // namespace penstock::pipeline
