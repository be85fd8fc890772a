#pragma once

#include <string_view>

#include "policy/protocols/graphql/document.hpp"

namespace penstock::protocols {

/// Where a request keeps its document.
enum class GraphqlCarrier { url, json_body, document_body };

/// Finds every document of a request. Fails if the server could find another: a stored one, or one in a second place.
/// `query_string` is what follows the ? of the URL.
Result<GraphqlEffects> read_graphql_request(GraphqlCarrier carrier, std::string_view query_string,
                                            std::string_view body);

/// Whether `read_graphql_request` failed on an automatic persisted query that came without its text.
bool has_only_a_hash(const Error& error);

}  // namespace penstock::protocols
