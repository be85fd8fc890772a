#pragma once

#include <span>
#include <string>
#include <string_view>

#include "policy/rules/protocol_rule.hpp"

namespace penstock::policy {

/// What a request's head is to a git server.
struct GitEndpoint {
  enum class Service {
    none,
    advertisement,  // For a fetch or for a push.
    fetch,
    push,
    lfs_batch,  // Its body says whether it is to download or to upload.
    lfs_read,
    lfs_upload,
    lfs_lock,
    // Some server might take these for git's, but their repository or their effect cannot be told.
    unclear_read,
    unclear_write,
  };

  Service service = Service::none;
  /// In lower case, without ".git". Empty unless every server would read the same one.
  std::string repository;

  bool writes() const {
    return service == Service::push || service == Service::lfs_upload || service == Service::lfs_lock;
  }
};

/// `path` is as the client wrote it, and has passed `check_path`.
GitEndpoint git_endpoint_of(std::string_view method, std::string_view path,
                            std::span<const std::string_view> method_overrides, bool has_body);
inline GitEndpoint git_endpoint_of(const Query& query) {
  return git_endpoint_of(query.method, query.path, query.method_overrides, query.has_body);
}

/// Lower case, without ".git". Empty if some server could take the name for another repository's, or part of it for
/// an endpoint or for its own API.
std::string canonical_repository(std::string_view name);

}  // namespace penstock::policy
