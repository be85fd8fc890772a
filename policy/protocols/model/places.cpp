#include "policy/protocols/model/places.hpp"

#include <algorithm>

#include "policy/base/text.hpp"
#include "policy/protocols/model/json_walk.hpp"

namespace penstock::protocols {

std::string_view unwrapped(std::string_view path) {
  for (const std::string_view wrapper : {"request/", "requests/", "generatecontentrequest/"}) {
    if (path.starts_with(wrapper)) return path.substr(wrapper.size());
  }
  return path;
}

bool is_tool_traffic(std::string_view path) {
  return path.starts_with("messages/content/input/") || path.starts_with("contents/parts/functioncall/args/") ||
         path.starts_with("contents/parts/functionresponse/response/");
}

bool is_clients_data(std::string_view path) {
  constexpr std::string_view places[] = {
      "tools/inputschema/",
      "tools/inputexamples/",
      "tools/parameters/",
      "tools/function/parameters/",
      "tools/tools/parameters/",
      "tools/functiondeclarations/",
      "functions/parameters/",
      "text/format/schema/",
      "responseformat/jsonschema/",
      "outputconfig/format/schema/",
      "outputformat/schema/",
      "generationconfig/responseschema/",
      "generationconfig/responsejsonschema/",
      "metadata/",
  };
  return is_tool_traffic(path) ||
         std::ranges::any_of(places, [&](std::string_view place) { return path.starts_with(place); });
}

bool takes_a_keyword(std::string_view path) {
  if (is_clients_data(path) || path.starts_with("prompt/variables/") || path == "messages/name") return false;
  return is_among(JsonPlace{path}.key(), "type", "model", "models", "name", "mediatype", "mimetype", "format",
                  "encodingformat", "responseformat", "include");
}

}  // namespace penstock::protocols
