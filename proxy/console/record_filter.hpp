#pragma once

#include <string>

#include "proxy/audit/read/entry.hpp"

namespace penstock::console {

/// What the Live view asks for. A record must pass every part that is not empty.
struct RecordFilter {
  std::string search;  // Words, each somewhere in the record, in any letter case.
  std::string host;    // Part of it.
  std::string decision;
  std::string method;
  std::string tool;
  std::string grant;
  std::string replica;

  bool passes(const reports::Entry& entry) const;
};

}  // namespace penstock::console
