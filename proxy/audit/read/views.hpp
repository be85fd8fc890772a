#pragma once

#include <string>
#include <vector>

#include "proxy/audit/read/entry.hpp"
#include "proxy/audit/read/table.hpp"

// Ways to show one record. What is printed is ASCII, and only the view itself starts a line.
namespace penstock::reports {

Table table_of_records(bool with_replica = false);
/// `open_word` stands in a `begin` record's row for the status that it lacks.
std::vector<std::string> row_of(const Entry& entry, std::string_view open_word, bool with_replica = false);

/// Every field, a line each; headers and bodies are indented below their name.
std::string in_full(const Entry& entry);

/// The same valid JSON, on one line and with all but printable ASCII escaped.
std::string ascii_json(std::string_view json);

}  // namespace penstock::reports
