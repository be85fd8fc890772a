#pragma once

#include "proxy/console/sources.hpp"

namespace penstock::console {

/// What the routes use. It must all outlive them.
struct ApiParts {
  const Sources& sources;
  const policy::RuleChooser& chooser;
  const redaction::KnownSecrets& secrets;
};

/// /api, as page/api.js describes it. It is the page's alone, and may change with any release.
std::vector<server::Route> api_routes(const ApiParts& parts);

}  // namespace penstock::console
