#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "proxy/admin/service/service.hpp"

// The page's files, and what keeps other sites from using it.
namespace penstock::console {

struct PageFile {
  std::string_view path;
  std::string_view text;
};

/// Those in page/, which the build compiles in.
std::span<const PageFile> page_files();

/// They hold no data, and a browser loads them before it can send the token.
std::vector<server::Route> page_routes();

/// Refuses a name that was rebound to loopback, and a request that another origin's page made.
server::Front front_for(std::uint16_t port);

}  // namespace penstock::console
