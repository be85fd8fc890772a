#include "policy/protocols/model/reply.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/model/json_walk.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

constexpr std::size_t max_held = 64;
constexpr std::uint64_t largest_count = 1'000'000'000;

bool is_delta(std::string_view path) {
  constexpr std::string_view paths[] = {"delta",
                                        "delta/text",
                                        "delta/partialjson",
                                        "delta/content",
                                        "choices/text",
                                        "choices/delta/content",
                                        "choices/delta/refusal",
                                        "choices/delta/toolcalls/function/arguments",
                                        "choices/delta/toolcalls/custom/input",
                                        "choices/delta/functioncall/arguments",
                                        "candidates/content/parts/text",
                                        "candidates/content/parts/functioncall/partialargs/stringvalue"};
  return std::ranges::count(paths, path) != 0;
}

bool contains(std::string_view whole, std::string_view part) {
  return whole.data() <= part.data() && part.data() < whole.data() + whole.size();
}

/// What one message says.
class Message final : public JsonVisitor {
 public:
  struct Text {
    std::string_view written;  // Without its quotes.
    std::string stream;        // For a delta: its path and the indexes around it.
    std::vector<const char*> objects;
  };

  explicit Message(bool wants_texts) : wants_texts_(wants_texts) {}

  void scalar(const JsonPlace& written, std::string_view text) override {
    JsonPlace place = written;
    for (const std::string_view wrapper : {"response/", "message/"}) {
      if (place.path.starts_with(wrapper)) place.path.remove_prefix(wrapper.size());
    }
    if (written.path == "type") type = string_in(text);
    if (place.path == "model" || place.path == "modelversion") model = string_in(text);
    if (place.path == "id") id = string_in(text);
    if (place.path.starts_with("usage")) read_count(place.path.substr(place.path.find('/') + 1), text);
    if (place.path.starts_with("choices/")) has_choices = true;
    if (place.path == "choices/finishreason" || place.path == "candidates/finishreason")
      finishes |= text.size() > 2 && text != "null";
    if (wants_texts_ && !place.objects.empty()) read_text(place, text);
  }

  void object(const JsonPlace& /*place*/, std::string_view text) override {
    if (thoughts_.empty() || thoughts_.back() != text.data()) return;
    thoughts_.pop_back();
    // It goes back to the vendor signed, so it stays as the model wrote it.
    std::erase_if(texts, [&](const Text& each) { return contains(text, each.written); });
  }

  std::string index_of(const char* object) const {
    const auto found = indexes_.find(object);
    return found == indexes_.end() ? "" : found->second;
  }

  std::optional<Usage> usage(ModelApi api) const {
    if (!has_usage_) return std::nullopt;
    Usage used = counts_;
    // Anthropic's own totals leave out some steps, such as a compaction.
    for (const auto count : {&Usage::input, &Usage::output, &Usage::cache_read, &Usage::cache_write}) {
      used.*count = std::max(used.*count, steps_.*count);
    }
    used.model = model.substr(0, max_name_size);
    if (api != ModelApi::anthropic) used.input -= std::min(used.input, used.cache_read + used.cache_write);
    return used;
  }

  std::string type;
  std::string id;
  std::string model;
  std::vector<Text> texts;
  bool has_choices = false;
  bool finishes = false;

 private:
  void read_count(std::string_view name, std::string_view text) {
    constexpr std::pair<std::string_view, std::uint64_t Usage::*> counts[] = {
        {"inputtokens", &Usage::input},
        {"prompttokens", &Usage::input},
        {"prompttokencount", &Usage::input},
        {"tooluseprompttokencount", &Usage::input},
        {"outputtokens", &Usage::output},
        {"completiontokens", &Usage::output},
        {"candidatestokencount", &Usage::output},
        {"thoughtstokencount", &Usage::output},
        {"cachereadinputtokens", &Usage::cache_read},
        {"inputtokensdetails/cachedtokens", &Usage::cache_read},
        {"prompttokensdetails/cachedtokens", &Usage::cache_read},
        {"cachedcontenttokencount", &Usage::cache_read},
        {"cachecreationinputtokens", &Usage::cache_write},
        {"inputtokensdetails/cachewritetokens", &Usage::cache_write},
        {"prompttokensdetails/cachewritetokens", &Usage::cache_write},
    };
    const bool is_of_a_step = name.starts_with("iterations/");
    if (is_of_a_step) take_until(name, '/');
    const auto* count = std::ranges::find_if(counts, [&](const auto& each) { return each.first == name; });
    const std::optional<std::uint64_t> number = parse_unsigned(take_until(text, '.'));
    if (count == std::end(counts) || !number) return;
    has_usage_ = true;
    // Gemini's counts are parts. Gateways give one count under the names of several APIs.
    std::uint64_t& total = (is_of_a_step ? steps_ : counts_).*count->second;
    total = std::min(
        is_of_a_step || name.ends_with("count") ? total + std::min(*number, largest_count) : std::max(total, *number),
        largest_count);
  }

  void read_text(const JsonPlace& place, std::string_view text) {
    const std::string_view key = place.key();
    if (key == "index" || key == "outputindex") indexes_[place.objects.back()] = text;
    const bool is_tools_data =
        place.path.find("input/") != std::string_view::npos || place.path.find("args/") != std::string_view::npos;
    const bool is_thought = (key == "thought" && text == "true") ||
                            (key == "type" && (text.starts_with("\"thinking") || text == "\"reasoning\"" ||
                                               text.starts_with("\"response.reasoning")));
    if (is_thought && !is_tools_data && (thoughts_.empty() || thoughts_.back() != place.objects.back()))
      thoughts_.push_back(place.objects.back());
    if (!text.starts_with('"')) return;
    const std::string_view written = text.substr(1, text.size() - 2);
    if (is_delta(place.path)) {
      texts.push_back({written, std::string(place.path), {place.objects.begin(), place.objects.end()}});
    } else if (written.find(StandIns::opening) != std::string_view::npos) {
      texts.push_back({written});
    }
  }

  bool wants_texts_;
  Usage counts_;
  Usage steps_;
  bool has_usage_ = false;
  std::map<const char*, std::string> indexes_;
  std::vector<const char*> thoughts_;  // Open objects that hold the model's thinking.
};

/// A message like `value` that carries only `text`, in the place of `delta`.
std::string carrier_of(JsonView value, std::string_view delta, std::string_view text, bool is_top) {
  if (value.is_string()) return '"' + std::string(text) + '"';
  for (const JsonView item : value.items()) {
    if (contains(item.text(), delta)) return '[' + carrier_of(item, delta, text, false) + ']';
  }
  std::string out;
  for (const auto& [key, member] : value.members()) {
    const bool leads_there = contains(member.text(), delta);
    const bool names_it = is_top || key == "index" || key == "type" || key == "role";
    if (!leads_there && (!names_it || member.is_object() || member.is_array())) continue;
    append_json_string(out.append(out.empty() ? "" : ","), key);
    out.append(":").append(leads_there ? carrier_of(member, delta, text, false) : std::string(member.text()));
  }
  return '{' + out + '}';
}

}  // namespace

std::vector<ReplyReader::Event> ReplyReader::release(std::optional<std::string_view> item) {
  std::vector<Event> events;
  std::erase_if(held_, [&](const auto& entry) {
    const bool is_over = !item || entry.second.item == *item;
    if (is_over) events.push_back(entry.second.carrier);
    return is_over;
  });
  return events;
}

ReplyReader::Outcome ReplyReader::take(std::string_view message) {
  if (trim(message) == "[DONE]") return {.before = release_all(), .ends_call = true};
  Message read(stand_ins_->bytes() != 0);
  if (!walk(message, read)) return {};
  const std::string& type = read.type;
  Outcome outcome{.usage = read.usage(api_), .id = read.id, .is_error = type == "error"};
  outcome.has_only_usage = outcome.usage && !read.has_choices;
  outcome.ends_call = type == "message_stop" || type == "response.completed" || type == "response.incomplete" ||
                      type == "response.failed" || (api_ == ModelApi::gemini && read.finishes && outcome.usage);
  const bool ends_texts = outcome.ends_call || outcome.is_error || read.finishes;
  const std::string item = read.index_of(&trim(message).front());

  std::vector<TextEdit> edits;
  for (Message::Text& text : read.texts) {
    std::string whole(text.written);
    if (!text.stream.empty()) {
      for (const char* object : text.objects) text.stream += ' ' + read.index_of(object);
      if (const auto held = held_.extract(text.stream)) whole.insert(0, held.mapped().text);
      if (const std::size_t size = StandIns::size_of_open_end(whole);
          size > 0 && !ends_texts && held_.size() < max_held) {
        const std::string end = whole.substr(whole.size() - size);
        if (const Result<JsonView> document = JsonView::parse(message)) {
          const std::string_view quote(text.written.data() - 1, 1);  // The text itself may be empty.
          held_[text.stream] = {end, item, {type, carrier_of(*document, quote, end, true)}};
          whole.resize(whole.size() - size);
        }
      }
    }
    if (std::optional<std::string> restored = stand_ins_->restored(whole)) whole = std::move(*restored);
    if (whole != text.written) edits.push_back({text.written, std::move(whole)});
  }
  if (!edits.empty()) outcome.json = edited(message, std::move(edits));
  if (ends_texts) outcome.before = release_all();
  if (!ends_texts && (type.ends_with("_stop") || type.ends_with(".done"))) outcome.before = release(item);
  return outcome;
}

}  // namespace penstock::protocols
