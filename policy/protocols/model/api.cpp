#include "policy/protocols/model/api.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/protocols/unreadable.hpp"
#include "policy/rules/method_set.hpp"

namespace penstock::protocols {
namespace {

using enum ModelApi;
using enum ModelEndpoint::Work;

struct Ending {
  std::string_view text;
  ModelApi api;
  ModelEndpoint::Work work;
};

// Gateways put these under paths of their own, so only the end counts.
constexpr Ending endings[] = {
    {"/messages", anthropic, generation},
    {"/messages/count_tokens", anthropic, free},
    {"/responses", openai, generation},
    {"/responses/compact", openai, generation},
    {"/responses/input_tokens", openai, free},
    {"/completions", openai, generation},
    {"/embeddings", openai, embedding},
    {"/moderations", openai, free},
    {":generateContent", gemini, generation},
    {":streamGenerateContent", gemini, generation},
    {":embedContent", gemini, embedding},
    {":batchEmbedContents", gemini, embedding},
    {":countTokens", gemini, free},
};

/// As Gemini and Azure write it.
std::string model_in(std::string_view path) {
  for (const std::string_view opening : {"/models/", "/tunedModels/", "/deployments/"}) {
    if (const std::size_t at = path.find(opening); at != std::string_view::npos)
      return std::string(path.substr(at + opening.size()));
  }
  return {};
}

std::string_view google_status(int status) {
  if (status == 403) return "PERMISSION_DENIED";
  if (status == 429) return "RESOURCE_EXHAUSTED";
  return status < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE";
}

}  // namespace

bool is_model_call(std::string_view method, bool has_body) {
  return has_body || !(method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "DELETE");
}

Result<ModelEndpoint> model_endpoint(std::string_view method, std::string_view path) {
  std::string plain = percent_decode(path);
  if (plain.ends_with('/')) plain.pop_back();
  const auto* ending = std::ranges::find_if(endings, [&](const Ending& each) { return plain.ends_with(each.text); });
  // With one of these, a server could take the path to end elsewhere.
  const bool is_known = ending != std::end(endings) && plain.find_first_of(";\\%?#") == std::string::npos;
  if (!is_known || !(method == "POST" || (method == policy::websocket_method && ending->text == "/responses"))) {
    return unreadable(
        "it is no call of Anthropic's, OpenAI's or Gemini's API that penstock can read; to allow it "
        "unchecked, leave it out of the `paths` of the rule that has `model`");
  }
  const bool is_chat = ending->text == "/completions";
  plain.resize(plain.size() - ending->text.size());
  if (is_chat && plain.ends_with("/chat")) plain.resize(plain.rfind('/'));
  return ModelEndpoint{ending->api, ending->work, is_chat, model_in(plain)};
}

ModelError model_error(ModelApi api, int status, const Error& error) {
  constexpr int longest_wait_worth_a_retry = 60;
  const bool will_last = error.retry_after > longest_wait_worth_a_retry;
  const std::string message = "penstock: " + error.message;
  ModelError told;
  if (will_last) told.fields.emplace_back("x-should-retry", "false");
  boost::json::object cause{{"type", code_of(error.reason)}, {"message", message}};
  boost::json::object body;
  if (api == gemini) {
    cause.insert({{"code", status}, {"status", google_status(status)}});
    if (error.retry_after > 0) {
      const boost::json::object delay{{"@type", "type.googleapis.com/google.rpc.RetryInfo"},
                                      {"retryDelay", std::to_string(error.retry_after) + 's'}};
      cause["details"].emplace_array().emplace_back(delay);
    }
  } else {
    body["type"] = "error";
  }
  if (api == openai) {
    cause.insert({{"code", code_of(error.reason)}, {"param", nullptr}});
    body["status"] = status;
  }
  if (api == openai && will_last && status == 429) {
    // Codex sleeps through any other 429, and of this one it shows only the field.
    cause["type"] = "usage_limit_reached";
    const auto& [name, text] = told.fields.emplace_back("x-codex-promo-message", printable(message));
    body["headers"].emplace_object()[name] = text;
  }
  body["error"] = std::move(cause);
  told.body = to_json(body);
  return told;
}

}  // namespace penstock::protocols
