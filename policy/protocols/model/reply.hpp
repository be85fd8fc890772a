#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "policy/base/usage.hpp"
#include "policy/protocols/model/api.hpp"
#include "policy/protocols/model/stand_ins.hpp"

namespace penstock::protocols {

/// Reads a model's reply, one JSON message at a time: a whole body, an event, or a WebSocket's message. It takes the
/// usage, and turns stand-ins back. No message waits: the start of a stand-in at the end of a delta moves to the next.
class ReplyReader {
 public:
  struct Event {
    std::string type;  // Empty if the API's events have none.
    std::string json;
  };

  struct Outcome {
    std::vector<Event> before;        // They carry what was held back and turned out to be no stand-in.
    std::optional<std::string> json;  // Unset: the message goes on unchanged.
    std::optional<Usage> usage;       // What this message reports. A later one repeats a count, or raises it.
    std::string id;                   // The reply's, if the message names it.
    bool has_only_usage = false;
    bool ends_call = false;
    bool is_error = false;
  };

  ReplyReader(ModelApi api, std::shared_ptr<StandIns> stand_ins) : api_(api), stand_ins_(std::move(stand_ins)) {}

  /// What is not JSON goes on unchanged.
  Outcome take(std::string_view message);
  /// At the end of the reply.
  std::vector<Event> release_all() { return release({}); }

 private:
  /// The end of one stream of deltas.
  struct Held {
    std::string text;
    std::string item;  // The index of the block or output that it belongs to.
    Event carrier;
  };

  /// Those of one item, or all.
  std::vector<Event> release(std::optional<std::string_view> item);

  ModelApi api_;
  std::shared_ptr<StandIns> stand_ins_;
  std::map<std::string, Held> held_;
};

}  // namespace penstock::protocols
