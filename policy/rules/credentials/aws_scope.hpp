#pragma once

#include <string>
#include <string_view>

#include "policy/base/error.hpp"

namespace penstock::policy {

/// What a SigV4 signature is good for.
struct AwsScope {
  std::string region;
  std::string service;

  /// S3 and its relatives have their own rules for paths and bodies.
  bool is_s3() const { return service == "s3" || service.starts_with("s3-") || service == "s3express"; }
};

/// `stated`, with what it leaves empty taken from the host's name. The error says which key to set.
Result<AwsScope> aws_scope_for(std::string_view host, AwsScope stated);

}  // namespace penstock::policy
