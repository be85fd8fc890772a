#include "policy/protocols/graphql/request.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "policy/base/encoding.hpp"
#include "policy/protocols/json_view.hpp"
#include "policy/protocols/unreadable.hpp"

namespace penstock::protocols {
namespace {

constexpr auto npos = std::string_view::npos;

using Parameters = std::map<std::string, std::string>;

constexpr std::string_view only_a_hash = "the GraphQL request has no `query`, only a hash; send the query's text";

Error no_document(const std::optional<JsonView>& extensions) {
  if (extensions && extensions->find("persistedQuery")) return unreadable(std::string(only_a_hash));
  return unreadable("the GraphQL request has no `query`; a persisted query cannot be read, so send its text");
}

std::string sha256_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return hex_encode({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

/// Some servers look a document up by another hash, or an id, if there is one beside the SHA-256.
bool is_only_the_hash_of(JsonView persisted, std::string_view document) {
  const auto is_known = [](const JsonView::Member& each) { return each.key == "version" || each.key == "sha256Hash"; };
  const std::optional<JsonView> hash = persisted.find("sha256Hash");
  return hash && hash->string() == sha256_of(document) && std::ranges::all_of(persisted.members(), is_known);
}

bool names_a_stored_document(std::string_view extension) {
  const std::string key = loose_key(extension);
  return key.find("persisted") != npos || key == "operationid" || key == "documentid" || key == "docid" ||
         key == "queryid";
}

/// A server may run what it has stored under the hash in place of the text, so the two must be the same.
Status check_extensions(JsonView extensions, std::string_view document) {
  if (!extensions.is_object() && !extensions.is_null()) return unreadable("the GraphQL `extensions` is not an object");
  for (const auto& [key, value] : extensions.members()) {
    if (value.is_null() || !names_a_stored_document(key)) continue;
    // One spelling, so the document is hashed once.
    if (key != "persistedQuery" || !is_only_the_hash_of(value, document)) {
      return unreadable("the GraphQL request names a persisted query other than its `query`");
    }
  }
  return {};
}

Status read_member(JsonView member, GraphqlEffects& effects) {
  const std::optional<JsonView> query = member.find("query");
  const std::optional<std::string> document = query ? query->string() : std::nullopt;
  if (!document || document->empty()) return no_document(member.find("extensions"));
  for (const auto& [key, value] : member.members()) {
    if (key == "extensions") {
      if (Status plain = check_extensions(value, *document); !plain) return plain;
    } else if (key != "query" && key != "operationName" && key != "variables" && key != "onError" && !value.is_null()) {
      return unreadable(fmt::format("the key {} of the GraphQL request could name a persisted query", quote(key)));
    }
  }
  return read_graphql_document(*document, effects);
}

Status read_json(std::string_view body, GraphqlEffects& effects) {
  const Result<JsonView> json = JsonView::parse_unambiguous(body);
  if (!json) return json.error();
  const Result<std::vector<JsonView>> members = json->batch();
  if (!members) return members.error();
  for (const JsonView member : *members) {
    if (Status read = read_member(member, effects); !read) return read;
  }
  return {};
}

/// Nothing for a bad escape, which one server drops, another keeps, and a third takes as a reason to decode nothing.
std::optional<std::string> form_decode(std::string_view text) {
  for (std::size_t at = text.find('%'); at != npos; at = text.find('%', at + 1)) {
    if (at + 2 >= text.size() || !parse_unsigned(text.substr(at + 1, 2), 16)) return std::nullopt;
  }
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decode(spaced);
}

/// Servers have many names for a document and for a stored one's id, and PHP and Rack build values from `name[key]`.
bool could_name_a_document(std::string_view name) {
  const auto is_plain = [](char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; };
  const std::string lower = lower_case(name);
  const auto has = [&](std::string_view word) { return lower.find(word) != npos; };
  constexpr std::string_view words[] = {"query", "queries", "mutation", "operation", "doc",
                                        "hash",  "persist", "json",     "extension"};
  return !std::ranges::all_of(name, is_plain) || lower == "id" || std::ranges::any_of(words, has);
}

Result<Parameters> read_parameters(std::string_view rest, GraphqlCarrier carrier) {
  if (rest.find_first_of(";#") != npos) return unreadable("servers differ on a ; or # in the URL; percent-encode it");
  Parameters parameters;
  while (!rest.empty()) {
    std::string_view pair = take_until(rest, '&');
    if (pair.empty()) continue;
    const std::optional<std::string> name = form_decode(take_until(pair, '='));
    const std::optional<std::string> value = form_decode(pair);
    if (!name || !value) return unreadable("the URL has a malformed percent escape");
    const bool is_read = carrier == GraphqlCarrier::url && (name == "query" || name == "extensions");
    if (!is_read && name != "operationName" && could_name_a_document(*name)) {
      return unreadable(fmt::format("the URL parameter {} could name another GraphQL document", quote(*name)));
    }
    if (!parameters.emplace(*name, *value).second) {
      return unreadable(fmt::format("the URL parameter {} is repeated", quote(*name)));
    }
  }
  return parameters;
}

Status read_url(const Parameters& parameters, GraphqlEffects& effects) {
  std::optional<JsonView> extensions;
  if (const auto given = parameters.find("extensions"); given != parameters.end()) {
    const Result<JsonView> json = JsonView::parse_unambiguous(given->second);
    if (!json) return unreadable("the URL parameter 'extensions' is not unambiguous JSON");
    extensions = *json;
  }
  const auto query = parameters.find("query");
  if (query == parameters.end() || query->second.empty()) return no_document(extensions);
  if (extensions) {
    if (Status plain = check_extensions(*extensions, query->second); !plain) return plain;
  }
  return read_graphql_document(query->second, effects);
}

}  // namespace

Result<GraphqlEffects> read_graphql_request(GraphqlCarrier carrier, std::string_view query_string,
                                            std::string_view body) {
  const Result<Parameters> parameters = read_parameters(query_string, carrier);
  if (!parameters) return parameters.error();
  GraphqlEffects effects;
  const Status read = carrier == GraphqlCarrier::url         ? read_url(*parameters, effects)
                      : carrier == GraphqlCarrier::json_body ? read_json(body, effects)
                                                             : read_graphql_document(body, effects);
  if (!read) return read.error();
  return effects;
}

bool has_only_a_hash(const Error& error) { return error.message == only_a_hash; }

}  // namespace penstock::protocols
