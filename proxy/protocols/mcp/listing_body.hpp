#pragma once

#include <memory>
#include <string>

#include "policy/protocols/mcp/listing.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/pipeline/body/memory_quota.hpp"

namespace penstock::pipeline {

/// An MCP server's reply, decoded, without the tools that are not permitted. Borrows the source.
class ListingBody final : public http::Source {
 public:
  ListingBody(http::Source& source, http::codings::Coding coding, protocols::ListingFilter filter,
              std::string_view caller);

  /// Waits until there is something to read, which of a JSON reply is all of it. Gives its size.
  net::Task<Result<std::size_t>> fill();
  net::Task<Result<http::Chunk>> read() override;

 private:
  bool needs_input() const { return !source_ended_ && !has_undecoded(); }
  bool has_undecoded() const { return !input_.empty() || (decoder_ && decoder_->has_output()); }
  Status filter_a_little();

  http::Source& source_;
  std::unique_ptr<http::codings::Decoder> decoder_;  // Null unless it is compressed.
  protocols::ListingFilter filter_;
  std::string_view caller_;  // The policy's tool, whose share of memory it takes.
  MemoryQuota quota_;
  std::string_view input_;  // What is left of the source's latest chunk.
  std::string ready_;
  std::string given_;
  bool source_ended_ = false;
  bool finished_ = false;
};

}  // namespace penstock::pipeline
