#pragma once

#include <memory>
#include <string>

#include "policy/protocols/model/reply_framing.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/protocols/model/call.hpp"

namespace penstock::pipeline {

/// Reads one message, away from the worker if it is large.
net::Task<protocols::ReplyReader::Outcome> read_message(std::shared_ptr<protocols::ReplyReader> reader,
                                                        std::string message);

/// A model's reply as the client gets it: decoded, and with its stand-ins turned back. Borrows the source and the call.
class ReplyBody final : public http::Source {
 public:
  struct Setup {
    http::codings::Coding coding;
    protocols::ReplyFraming::Format format;
    std::shared_ptr<protocols::ReplyReader> reader;
    ModelCall& call;
    bool hides_usage;  // The proxy asked for it, and the client did not.
  };

  ReplyBody(http::Source& source, Setup setup, net::AccountPtr account);

  net::Task<Result<http::Chunk>> read() override;

 private:
  /// Sets `text_` to the next decoded bytes, which may be none.
  net::Task<Status> advance();
  net::Task<> pass(protocols::ReplyFraming::Piece piece);

  http::Source& source_;
  Setup setup_;
  std::unique_ptr<http::codings::Decoder> decoder_;  // Null unless it is compressed.
  protocols::ReplyFraming framing_;
  net::MemoryCharge memory_;
  std::string_view input_;  // What is left of the source's latest chunk.
  std::string decoded_;
  std::string_view text_;
  std::string output_;
  std::size_t given_ = 0;  // Of output_.
  bool source_ended_ = false;
  bool is_finished_ = false;
};

}  // namespace penstock::pipeline
