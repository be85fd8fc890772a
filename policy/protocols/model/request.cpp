#include "policy/protocols/model/request.hpp"

#include <algorithm>
#include <charconv>

#include <re2/re2.h>

#include "policy/base/text.hpp"
#include "policy/protocols/model/places.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

// On the high side for prose, and about right for code.
constexpr std::uint64_t bytes_in_a_token = 3;
constexpr std::ptrdiff_t end_interval = 32 * 1024;
constexpr double largest_count = 1e7;

bool is_list_of_tools(std::string_view path) {
  return is_among(path, "tools", "tools/tools", "input/tools", "input/tools/tools");
}

bool is_fetched(const JsonPlace& place) {
  const std::string_view key = place.key();
  if (is_among(key, "imageurl", "fileurl", "videourl", "audiourl", "serverurl", "fileuri")) return true;
  return key == "url" && is_among(JsonPlace{place.parent()}.key(), "source", "imageurl", "videourl", "audiourl",
                                  "mcpservers", "streamablehttptransport");
}

/// For a JSON string: bare base64, or a `data:` URL of it.
bool is_base64_file(std::string_view text) {
  const std::string_view opening = text.substr(0, 256);
  if (text.starts_with("\"data:")) return opening.substr(0, opening.find(',')).ends_with(";base64");
  return text.find(' ') == std::string_view::npos && opening.find("\\n") == std::string_view::npos;
}

/// The name under which a rule lists a tool. Empty for one that the client runs, or that reaches no host.
std::string server_tool_named(std::string name) {
  static const RE2 version(R"((_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$)");
  RE2::Replace(&name, version, "");
  const std::string loose = loose_key(name);
  if (is_among(loose, "googlesearch", "googlesearchretrieval", "enterprisewebsearch")) return "web_search";
  const bool is_harmless =
      is_among(loose, "custom", "function", "functiondeclarations", "namespace", "bash", "localshell", "shell",
               "texteditor", "applypatch", "computer", "computeruse", "memory", "toolsearch", "toolsearchtoolregex",
               "toolsearchtoolbm25", "filesearch", "imagegeneration", "mcp", "mcptoolset", "mcpservers");
  if (is_harmless) return {};
  if (loose == "urlcontext") return "url_context";
  if (loose == "codeexecution") return "code_execution";
  return name.empty() ? "(unnamed)" : name;
}

std::uint64_t count_in(std::string_view scalar) {
  if (scalar.starts_with('"')) scalar.remove_prefix(1);
  double number = 0;
  const bool is_read = std::from_chars(scalar.data(), scalar.data() + scalar.size(), number).ec == std::errc();
  return is_read && number >= 1 ? static_cast<std::uint64_t>(std::min(number, largest_count)) : 0;
}

class Reader final : public JsonVisitor {
 public:
  explicit Reader(const ModelEndpoint& endpoint) : endpoint_(endpoint) { add_model(endpoint.model, true); }

  void scalar(const JsonPlace& written, std::string_view text) override {
    const JsonPlace place{unwrapped(written.path), written.objects};
    if (place.path == "streamoptions") stream_options_ = text;
    if (text == "null" || is_clients_data(place.path)) return;
    if (!place.path.starts_with("messages/") && !place.path.starts_with("contents/")) {
      read_setting(place, text);
      read_tool(place, text);
    }
    if (!text.starts_with('"')) return;
    read_content(place, text);
    read_block(place, text);
  }

  void object(const JsonPlace& written, std::string_view text) override {
    const JsonPlace place{unwrapped(written.path), written.objects};
    if (endpoint_.api == ModelApi::gemini && place.parent() == "tools") add_tool(std::string(place.key()));
    if (place.path == "streamoptions") stream_options_ = text;
    if (place.path == "websearchoptions") add_tool("web_search");
    const char* const end = text.data() + text.size();
    std::vector<const char*>& ends = reading_.message_ends;
    if (place.objects.size() == 1 && (ends.empty() || end - ends.back() > end_interval)) ends.push_back(end);
    if (text.data() == text_source_) {
      while (!reading_.blobs.empty() && reading_.blobs.back().data() > text.data()) reading_.blobs.pop_back();
    }
    if (text.data() != block_.begin) return;
    if (block_.is_thought && block_.is_signed) reading_.signed_parts.push_back(text);
    block_ = {};
  }

  Result<ModelReading> finish(std::string_view body) && {
    ModelRequest& request = reading_.request;
    if (has_two_models_) return unreadable("it names two models");
    if (is_too_large_) return unreadable("it names too many models, tools or URLs");
    std::uint64_t size = body.size();
    for (const std::string_view blob : reading_.blobs) {
      // An image costs about 1,600 tokens whatever its size, and a document more with each page.
      size -= blob.size() - std::min<std::uint64_t>(blob.size(), 1600 * bytes_in_a_token + blob.size() / 50);
    }
    request.estimated_input = size / bytes_in_a_token;
    if (max_output_ > 0) request.max_output = max_output_ * choices_;
    request.may_generate = has_input_ || message_type_.empty() || message_type_ == "response.create";
    if (endpoint_.streams_usage_only_if_asked && request.streams && !asks_for_usage_) {
      const std::string options = R"({"include_usage":true})";
      reading_.asking_for_usage = stream_options_.empty()
                                      ? TextEdit{body.substr(body.size() - 1, 0), R"(,"stream_options":)" + options}
                                      : TextEdit{stream_options_, options};
    }
    std::ranges::sort(reading_.signed_parts, {}, [](std::string_view part) { return part.data(); });
    return std::move(reading_);
  }

 private:
  /// An item of a message's content.
  struct Block {
    const char* begin = nullptr;
    bool is_thought = false;
    bool is_signed = false;
  };

  template <class Item>
  void add(std::set<Item>& items, Item item) {
    is_too_large_ = is_too_large_ || items.size() == ModelRequest::max_items;
    if (!is_too_large_) items.insert(std::move(item));
  }

  void add_model(std::string name, bool is_main) {
    if (name.starts_with("models/")) name.erase(0, name.find('/') + 1);
    if (name.empty()) return;
    std::string& main = reading_.request.model;
    // Azure ignores the body's model for the path's.
    has_two_models_ = has_two_models_ || (is_main && endpoint_.model.empty() && !main.empty() && main != name);
    if (is_main && main.empty()) main = name;
    add(reading_.request.models, std::move(name));
  }

  void add_tool(std::string type) {
    if (std::string name = server_tool_named(std::move(type)); !name.empty())
      add(reading_.request.server_tools, std::move(name));
  }

  void read_setting(const JsonPlace& place, std::string_view text) {
    const std::string_view path = place.path;
    has_input_ = has_input_ || path.starts_with("input");
    if (is_among(path, "model", "tools/model", "fallbacks/model", "models"))
      add_model(string_in(text), path == "model");
    if (is_among(path, "maxtokens", "maxoutputtokens", "maxcompletiontokens", "generationconfig/maxoutputtokens")) {
      max_output_ = std::max(max_output_, count_in(text));
    }
    if (is_among(path, "n", "bestof", "generationconfig/candidatecount")) choices_ = std::max(choices_, count_in(text));
    if (is_among(path, "previousresponseid", "previousinteractionid", "conversation", "conversation/id",
                 "cachedcontent")) {
      std::string& kept = reading_.request.kept_context;
      if (kept.size() <= max_name_size) kept += string_in(text);  // Two together name no one reply.
    }
    if (path == "type") message_type_ = string_in(text);
    if (path == "stream") reading_.request.streams = text == "true";
    if (path == "streamoptions/includeusage") asks_for_usage_ = text == "true";
  }

  void read_tool(const JsonPlace& place, std::string_view text) {
    const std::string_view key = place.key(), parent = place.parent();
    if (key == "type" && is_list_of_tools(parent)) add_tool(string_in(text));
    // These two make a harmless tool one that the vendor runs.
    if (key == "connectorid" && is_list_of_tools(parent)) add_tool("mcp_connector");
    if (key == "type" && parent.ends_with("tools/environment") && string_in(text) != "local") add_tool("hosted_shell");
  }

  void read_content(const JsonPlace& place, std::string_view text) {
    const std::string_view key = place.key();
    if (text == R"("text")" && place.path.ends_with("source/type")) text_source_ = place.objects.back();
    const bool may_be_a_link =
        key == "filedata" ? text.substr(0, 16).find(':') != std::string_view::npos : is_fetched(place);
    const bool is_inline = may_be_a_link && text.starts_with("\"data:");
    const bool may_be_a_file = is_inline || (!may_be_a_link && is_among(key, "filedata", "data"));
    // Text that passed for a file would escape the estimate, and its masks would not be turned back.
    if (may_be_a_file && is_base64_file(text)) {
      reading_.blobs.push_back(text);
    } else if (may_be_a_link && !is_inline) {
      add(reading_.request.fetches,
          {string_in(text), key == "serverurl" || place.path.find("mcpservers") != std::string_view::npos});
    }
  }

  void read_block(const JsonPlace& place, std::string_view text) {
    const std::string_view key = place.key();
    const bool is_seal = is_among(key, "signature", "thoughtsignature", "encryptedcontent", "encryptedindex");
    if (is_seal) reading_.signed_parts.push_back(text);
    if (!is_among(place.parent(), "messages/content", "input")) return;
    if (block_.begin != place.objects.back()) block_ = {place.objects.back()};
    block_.is_thought |= key == "type" && is_among(text, R"("thinking")", R"("redacted_thinking")", R"("reasoning")");
    block_.is_signed |= (is_seal && text.size() > 2) || text == R"("redacted_thinking")";
  }

  const ModelEndpoint& endpoint_;
  ModelReading reading_;
  Block block_;
  const char* text_source_ = nullptr;  // The latest document whose `data` is plain text, whatever it looks like.
  std::uint64_t max_output_ = 0;
  std::uint64_t choices_ = 1;
  std::string message_type_;
  std::string_view stream_options_;
  bool asks_for_usage_ = false;
  bool has_input_ = false;
  bool has_two_models_ = false;
  bool is_too_large_ = false;
};

}  // namespace

Result<ModelReading> read_model_request(const ModelEndpoint& endpoint, std::string_view body) {
  Reader reader(endpoint);
  if (Status valid = walk(body, reader); !valid) return valid.error();
  if (!trim(body).starts_with('{')) return unreadable("the body is not a JSON object");
  return std::move(reader).finish(trim(body));
}

}  // namespace penstock::protocols
