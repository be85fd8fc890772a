#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/base/error.hpp"

namespace penstock::protocols {

enum class ModelApi { anthropic, openai, gemini };

/// What a request's path says that it is.
struct ModelEndpoint {
  enum class Work { generation, embedding, free };

  ModelApi api;
  Work work;
  bool streams_usage_only_if_asked = false;
  std::string model;  // Empty unless the path names it.
};

/// False for a request that can only read, such as that for the list of models.
bool is_model_call(std::string_view method, bool has_body);

/// Fails for anything whose cost cannot be told from its reply, such as a batch.
Result<ModelEndpoint> model_endpoint(std::string_view method, std::string_view path);

struct ModelError {
  std::string body;  // It also serves as an event on a WebSocket.
  std::vector<std::pair<std::string_view, std::string>> fields;
};

/// An error in the form that the API's clients show. One that will last makes them stop, and not wait to try again.
ModelError model_error(ModelApi api, int status, const Error& error);

}  // namespace penstock::protocols
