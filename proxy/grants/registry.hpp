#pragma once

#include <string>

#include "proxy/grants/table.hpp"
#include "proxy/net/task.hpp"

namespace penstock::grants {

/// The grants of all replicas, of which a Table is then a copy. Safe on any thread that has a Loop. Whatever cannot
/// reach them fails with `store_unavailable`.
class Registry {
 public:
  virtual ~Registry() = default;

  /// Whether the table has every change that is more than a second old. While it has not, no grant may be honoured.
  virtual bool is_current() const = 0;
  /// Brings the table every change that was made before this call.
  virtual net::Task<Status> catch_up() = 0;

  // As the table's own, but for every replica.
  virtual net::Task<Result<Issued>> create(Terms terms) = 0;
  virtual net::Task<Result<bool>> revoke(std::string id) = 0;
  virtual net::Task<Result<GrantPtr>> amend(std::string id, Amendment amendment) = 0;
};

}  // namespace penstock::grants
