#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/credentials/sources/source.hpp"
#include "proxy/os/descriptor.hpp"

namespace penstock::credentials {

/// The latest of the refresh tokens that descend from the one in the policy. It is kept in the state directory, where
/// other processes share it. Used on the issuer thread, by one fetch at a time.
class RefreshChain {
 public:
  /// Finds the chain that starts at `first`. A new first token starts a new chain.
  Status open(Context& context, std::string_view token_url, const Secret& first);
  /// Holding the result keeps other users of the chain waiting: an issuer may end it if a token is spent twice.
  net::Task<Result<Descriptor>> lock() const;
  /// `first`, until there has been a rotation. Fails while a rotated token is still unsaved.
  Result<Secret> latest(Context& context, const Secret& first);
  /// On disk when this succeeds. Otherwise it stays in memory, and `latest` tries again.
  Status advance(Context& context, std::string_view token);

 private:
  Status save();

  std::string directory_;
  std::string path_;
  std::optional<Secret> unsaved_;
};

}  // namespace penstock::credentials
