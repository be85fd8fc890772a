#include "fuzz/target.hpp"
#include "policy/protocols/model/masking.hpp"
#include "policy/protocols/model/reply_framing.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/known_secrets.hpp"

namespace {

using namespace penstock;
using namespace penstock::protocols;

const redaction::Matcher& matcher() {
  static const auto made = [] {
    redaction::KnownSecrets known;
    known.set_detectors(*redaction::DetectorSet::compile({.pii = true}));
    return known.matcher();
  }();
  return *made;
}

void try_as_call(std::string_view text, const std::shared_ptr<StandIns>& stand_ins) {
  for (const char* path : {"/v1/messages", "/v1/chat/completions", "/v1/models/m:generateContent"}) {
    const Result<ModelReading> reading = read_model_request(*model_endpoint("POST", path), text);
    if (!reading) continue;
    require(JsonView::parse(text).has_value(), "a call was read that Boost refuses");
    redaction::Findings findings;
    std::vector<TextEdit> edits =
        masks_for(text, *reading, matcher(), redaction::Treatment::text(redaction::Action::mask), *stand_ins, findings);
    if (reading->asking_for_usage) edits.push_back(*reading->asking_for_usage);
    const std::string sent = edited(text, std::move(edits));
    require(JsonView::parse(sent).has_value(), "masking broke the JSON");
    require(JsonView::parse(stand_ins->restored(sent).value_or(sent)).has_value(), "restoring broke the JSON");
  }
}

std::string relayed(std::string_view text, ReplyFraming::Format format, std::size_t step,
                    const std::shared_ptr<StandIns>& stand_ins) {
  ReplyFraming framing(format);
  ReplyReader reader(ModelApi::openai, stand_ins);
  std::string out;
  const auto pass = [&](const ReplyFraming::Piece& piece) {
    const ReplyReader::Outcome outcome = reader.take(piece.message);
    require(!outcome.json || JsonView::parse(*outcome.json), "an edited message is not JSON");
    for (const ReplyReader::Event& event : outcome.before)
      require(JsonView::parse(event.json).has_value(), "a new event is not JSON");
    out += framing.frame(piece, outcome);
  };
  for (std::size_t at = 0; at < text.size(); at += step) {
    for (std::string_view input = text.substr(at, step); !input.empty();) {
      if (const auto piece = framing.next(input)) pass(*piece);
    }
  }
  pass(framing.rest());
  return out;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto none = std::make_shared<StandIns>(Secret("key"));
  const auto stand_ins = std::make_shared<StandIns>(Secret("key"));
  require(stand_ins->stand_in_for("value-1") == "MASKED_6387A8D10284", "the corpus has another stand-in");
  try_as_call(text, stand_ins);
  for (const auto format : {ReplyFraming::Format::json, ReplyFraming::Format::event_stream}) {
    require(relayed(text, format, 7, none) == text, "a reply with no stand-in was changed");
    require(relayed(text, format, 1, stand_ins) == relayed(text, format, size + 1, stand_ins),
            "the cuts changed a reply");
  }
  try_as_call(text, stand_ins);  // Now with values that have been restored.
  return 0;
}
