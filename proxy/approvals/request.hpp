#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/base/clock.hpp"

namespace penstock::approvals {

/// A rule that would allow a request.
struct Choice {
  std::string width;
  std::string rule;
};

/// A request as a person is shown it. Every text is masked, and may hold any byte. What does not apply is empty.
struct Request {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  std::string id;  // The exchange's.
  std::string tool;
  std::string program;
  std::string grant;
  std::string labels;  // A JSON object.
  std::string client;
  std::string rule;  // The one that asks. A question has none, and offers `choices`.
  std::vector<Choice> choices;
  std::string justification;  // The client's own claim.
  std::string credential;
  std::string method;
  std::string host;
  std::uint16_t port = 0;
  std::string path;
  std::string url;
  std::string operation;  // A JSON object.
  Fields headers;
  Fields trailers;
  std::optional<std::string> body;
  std::string decoded_from;    // The Content-Encoding that was undone to show the body.
  bool hides_secrets = false;  // Some of what is shown as a mask will be sent as the client wrote it.
  WallTime created_at;         // The queue sets these two.
  WallTime expires_at;

  bool is_question() const { return !choices.empty(); }
};

enum class State { waiting, approved, denied, expired, withdrawn };

/// The `action` of the record that tells of a request's coming to this state.
constexpr std::string_view action_of(State state) {
  constexpr std::string_view actions[] = {"ask", "approve", "deny", "expire", "withdraw"};
  return actions[static_cast<int>(state)];
}

/// A method and a URL.
using RequestLine = std::pair<std::string, std::string>;

struct Outcome {
  State state = State::waiting;
  std::string decided_by;  // A JSON object, if a person decided.
  std::string message;     // What that person had to say, or why it was withdrawn.
  // For a question that is approved: the chosen rule, and the asker's policy with it.
  std::string rule;
  std::shared_ptr<const void> policy;
  bool is_once = false;
  RequestLine only_for;  // Unless it is empty, other requests must ask again.
};

}  // namespace penstock::approvals
