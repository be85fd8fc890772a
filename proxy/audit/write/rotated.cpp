#include "proxy/audit/write/rotated.hpp"

#include <algorithm>
#include <memory>

#include <dirent.h>
#include <fmt/format.h>

#include "policy/base/text.hpp"

namespace penstock::audit {
namespace {

// Padded, so that names sort as their numbers do.
constexpr std::size_t digits = 15;

}  // namespace

std::string rotated_name(const std::string& path, std::uint64_t last_number) {
  return fmt::format("{}.{:0{}}", path, last_number, digits);
}

std::vector<std::string> rotated_files(const std::string& path) {
  const std::string directory = path.substr(0, path.rfind('/') + 1);
  const std::string stem = path.substr(directory.size()) + '.';
  std::vector<std::string> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir((directory + '.').c_str()), ::closedir);
  if (!listing) return files;
  while (const dirent* entry = ::readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name.size() == stem.size() + digits && name.starts_with(stem) && parse_unsigned(name.substr(stem.size()))) {
      files.push_back(directory + entry->d_name);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace penstock::audit
