#include "proxy/audit/read/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::reports {
namespace {

constexpr std::size_t max_width = 72;

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<std::string> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_) headings.push_back(column.heading);
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (std::size_t index = 0; index < cells.size(); ++index) {
    std::string& cell = cells[index];
    cell = cell.empty() ? "-" : printable(cell);
    // The end of a host name is what says whose it is.
    if (cell.size() > max_width && index + 1 < cells.size()) cell.replace(0, cell.size() - max_width + 3, "...");
    columns_[index].width = std::max(columns_[index].width, cell.size());
  }
  rows_.push_back(std::move(cells));
}

std::string Table::take() {
  std::string text;
  for (const std::vector<std::string>& cells : rows_) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const Column& column = columns_[index];
      const std::size_t padding = column.width - cells[index].size();
      text.append(column.is_number ? padding : 0, ' ').append(cells[index]);
      if (index + 1 < cells.size()) text.append((column.is_number ? 0 : padding) + 2, ' ');
    }
    text += '\n';
  }
  rows_.clear();
  return text;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; amount >= 999.95; ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}B", amount, "kMGTPE"[unit]);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace penstock::reports
