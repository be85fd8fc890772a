#include "proxy/sandbox/runs/retention.hpp"

#include <algorithm>
#include <map>

#include <sys/stat.h>

#include "proxy/os/file.hpp"
#include "proxy/sandbox/files/paths.hpp"
#include "proxy/sandbox/runs/layer.hpp"
#include "proxy/sandbox/runs/locked_directory.hpp"
#include "proxy/sandbox/runs/run_record.hpp"

namespace penstock::sandbox {
namespace {

/// Files that stay or go together.
struct Item {
  void add(std::string path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return;
    used = std::max(
        used, WallTime(std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec)));
    bytes += static_cast<std::uint64_t>(status.st_size);
    paths.push_back(std::move(path));
  }

  std::vector<std::string> paths;
  WallTime used;
  std::uint64_t bytes = 0;
};

using Items = std::map<std::string, Item>;

Result<std::size_t> remove_excess(const Items& items, const Bound& bound, WallTime now) {
  std::vector<const Item*> newest_first;
  for (const auto& [name, item] : items) newest_first.push_back(&item);
  std::ranges::sort(newest_first, std::greater(), &Item::used);
  std::size_t count = 0, removed = 0;
  std::uint64_t bytes = 0;
  for (const Item* item : newest_first) {
    // The item that crosses the size bound stays, so that one large log does not take all with it.
    const bool is_excess = ++count > bound.count || bytes >= bound.bytes || now - item->used >= bound.age;
    bytes += item->bytes;
    if (!is_excess) continue;
    std::vector<Descriptor> locks(item->paths.size());
    std::ranges::transform(item->paths, locks.begin(), try_lock);
    if (!std::ranges::all_of(locks, &Descriptor::operator bool)) continue;
    for (const std::string& path : item->paths) {
      if (Status gone = remove_tree(path); !gone) return gone.error();
    }
    ++removed;
  }
  return removed;
}

}  // namespace

bool claim_pruning(const std::string& state, WallTime now) {
  const std::string stamp = state + "/last-pruned";
  Item last;
  last.add(stamp);
  if (std::chrono::abs(now - last.used) < std::chrono::hours(1)) return false;
  ::unlink(stamp.c_str());
  return create_file(stamp, "", 0600).has_value();
}

Result<Removed> prune(const std::string& state, const Retention& retention, WallTime now) {
  constexpr std::string_view log_suffix = ".jsonl";
  Items runs, layers;
  for (const std::string& name : names_in(state)) {
    const bool is_default_log = name.starts_with("run-") && name.ends_with(log_suffix);
    if (is_default_log) runs[name.substr(0, name.size() - log_suffix.size())].add(child_of(state, name));
  }
  for (const auto& [items, directory] :
       {std::pair(&runs, RunRecord::directory_in(state)), {&layers, Layer::directory_in(state)}}) {
    for (const std::string& name : names_in(directory)) (*items)[name].add(child_of(directory, name));
  }
  const auto runs_removed = remove_excess(runs, retention.runs, now);
  if (!runs_removed) return runs_removed.error();
  const auto layers_removed = remove_excess(layers, retention.layers, now);
  if (!layers_removed) return layers_removed.error();
  return Removed{*runs_removed, *layers_removed};
}

}  // namespace penstock::sandbox
