#pragma once

#include <memory>
#include <string>

#include "policy/protocols/mcp/listing.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/codings/decoder.hpp"
#include "proxy/net/fairness/memory_budget.hpp"
#include "proxy/protocols/mcp/legacy_stream.hpp"

namespace penstock::pipeline {

/// An MCP server's reply, decoded, without the tools that are not permitted. Borrows the source.
class ListingBody final : public http::Source {
 public:
  ListingBody(http::Source& source, http::codings::Coding coding, protocols::ListingFilter filter,
              net::AccountPtr account);

  /// For a GET: if it turns out to be a stream of the older transport, refusals are put into it.
  void take_refusals_of(std::string client) { client_ = std::move(client); }

  /// Waits until there is something to read.
  net::Task<Status> fill();
  /// After `fill`: the size of the whole reply, if that is at hand.
  std::optional<std::uint64_t> whole_size() const { return finished_ ? std::optional(ready_.size()) : std::nullopt; }
  net::Task<Result<http::Chunk>> read() override;

 private:
  bool needs_input() const { return !source_ended_ && !has_undecoded(); }
  bool has_undecoded() const { return !input_.empty() || (decoder_ && decoder_->has_output()); }
  bool has_refusals() { return legacy_ && !legacy_->pending().empty() && filter_.is_between_events(); }
  Status filter_a_little();
  void look_for_endpoint();

  http::Source& source_;
  std::unique_ptr<http::codings::Decoder> decoder_;  // Null unless it is compressed.
  protocols::ListingFilter filter_;
  net::MemoryCharge memory_;
  std::string client_;   // Empty once the stream is known to be of one transport or the other.
  std::string opening_;  // What has gone out until then.
  std::optional<LegacyStream> legacy_;
  std::string_view input_;  // What is left of the source's latest chunk.
  std::string ready_;
  std::string given_;
  bool source_ended_ = false;
  bool finished_ = false;
};

}  // namespace penstock::pipeline
