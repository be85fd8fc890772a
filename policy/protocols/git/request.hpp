#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "policy/protocols/git/endpoint.hpp"
#include "policy/protocols/git/push.hpp"
#include "policy/rules/rule.hpp"

namespace penstock::protocols {

/// What a request asks of a git server, as far as it has been read.
struct GitRequest {
  policy::GitEndpoint endpoint;
  bool announces_push = false;  // Of an advertisement.
  std::optional<Push> push;

  /// For the record.
  std::string_view action() const;
};

/// The service that the body of an LFS batch request stands for: `lfs_read` or `lfs_upload`.
Result<policy::GitEndpoint::Service> read_lfs_batch(std::string_view body);

/// Holds a request to all the git rules of its host. What only reads passes: the allow rules have decided that. So does
/// a push whose commands are not known, if some commands could.
Status judge_git(std::span<const policy::Rule* const> rules, const GitRequest& request);

/// A few words on why one of the deciding rules refuses this update. Empty if none does.
std::string objection_to(const RefUpdate& update, std::span<const policy::Rule* const> deciding);

}  // namespace penstock::protocols
