#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::reports {

/// Aligned columns of printable ASCII, whatever the cells hold. Rows may be taken in batches; a column never narrows.
class Table {
 public:
  struct Column {
    std::string heading;
    bool is_number = false;
    std::size_t width = 0;  // The least.
  };

  explicit Table(std::vector<Column> columns);

  /// One cell for each column. All but the last are cut to a readable width.
  void add(std::vector<std::string> cells);
  std::size_t waiting_rows() const { return rows_.size(); }
  /// The lines of the rows added since the last call; the first time, with the headings.
  std::string take();

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// "812 B", "4.1 kB", "1.2 GB".
std::string format_size(std::uint64_t bytes);

/// "1 line", "2 lines".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace penstock::reports
