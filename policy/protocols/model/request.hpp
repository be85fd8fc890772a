#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policy/decide/requester.hpp"
#include "policy/protocols/model/api.hpp"
#include "policy/protocols/model/json_walk.hpp"
#include "policy/protocols/model/rule.hpp"
#include "policy/rules/tool.hpp"

namespace penstock::protocols {

/// What a call asks of the vendor.
struct ModelRequest {
  /// Of different models, server tools or URLs.
  static constexpr std::size_t max_items = 1024;

  struct Fetch {
    std::string url;
    bool is_mcp_server;
    auto operator<=>(const Fetch&) const = default;
  };

  std::string model;             // Empty if none is named.
  std::set<std::string> models;  // With those of its tools and fallbacks.
  std::set<std::string> server_tools;
  std::set<Fetch> fetches;
  std::string kept_context;  // Names earlier input that the vendor keeps, and bills again. Empty if there is none.
  std::uint64_t estimated_input = 0;
  std::optional<std::uint64_t> max_output;  // In all its choices together.
  bool streams = false;
  bool may_generate = true;  // False for a WebSocket's message that only steers.
};

/// A call, and the parts of its body that need care. They point into the body, and are in order.
struct ModelReading {
  ModelRequest request;
  std::vector<std::string_view> signed_parts;  // The vendor refuses them if a byte changes.
  std::vector<std::string_view> blobs;         // Files in base64.
  std::vector<const char*> message_ends;       // Some of them, where the body can be cut to be scanned in parts.
  std::optional<TextEdit> asking_for_usage;    // For a stream that would report none.
};

Result<ModelReading> read_model_request(const ModelEndpoint& endpoint, std::string_view body);

/// Whether the rule permits the models and the server tools.
Status check(const policy::ModelRule& rule, const ModelRequest& request);

/// Whether the tool could itself have fetched all that the vendor would. `vendor` is the host of the call.
Status check_fetches(const policy::Requester& who, const Host& vendor, const ModelRequest& request);

}  // namespace penstock::protocols
