#pragma once

#include <memory>

#include "policy/redaction/scanner.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/grpc.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

enum class Direction { request, response };

/// Keeps secrets out of one direction of one exchange, and notes what it finds.
class Screen {
 public:
  Screen(Direction direction, redaction::Action action, std::shared_ptr<const redaction::Matcher> matcher,
         Journal& journal)
      : direction_(direction), action_(action), matcher_(std::move(matcher)), journal_(journal) {}

  Status check(http::RequestHead& request, const Host& host);
  Status check(http::ResponseHead& response);
  Status check_trailers(http::Fields& trailers);

  bool is_active() const { return action_ != redaction::Action::none && matcher_->longest_match() > 0; }
  redaction::Scanner new_scanner() const { return {*matcher_, action_}; }
  /// Gives the error for a body that must be cut.
  Status note_body(const redaction::Findings& findings, bool must_cut);

 private:
  Status check_text(std::span<char> text, std::string_view where, redaction::Action action);
  Status check_fields(http::Fields& fields, std::string_view where);
  Error refusal(std::string_view where) const;
  bool is_request() const { return direction_ == Direction::request; }

  Direction direction_;
  redaction::Action action_;
  std::shared_ptr<const redaction::Matcher> matcher_;
  Journal& journal_;
};

/// A body as it leaves the screen.
class ScreenedBody final : public http::Source {
 public:
  ScreenedBody(http::Source& source, const http::Head& head, Screen& screen)
      : source_(source), screen_(screen), scanner_(screen.new_scanner()), has_length_(head.content_length) {
    if (screen.is_active() && head.has_body && http::is_grpc(head)) grpc_.emplace();
  }

  net::Task<Result<http::Chunk>> read() override;

 private:
  Status scan(http::Chunk chunk);

  http::Source& source_;
  Screen& screen_;
  redaction::Scanner scanner_;
  bool has_length_;
  std::optional<http::GrpcFraming> grpc_;
  std::string_view released_;  // These two are scanned, and go out in this order.
  std::string_view front_;
  bool at_end_ = false;
};

}  // namespace penstock::pipeline
