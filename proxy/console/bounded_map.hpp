#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::console {

/// Values by name. When it is full, it forgets the half whose `rank()` is lowest.
template <class Value, std::size_t Capacity>
struct BoundedMap {
  using Item = std::pair<const std::string, Value>;

  Value& operator[](std::string_view name) {
    if (const auto found = items.find(name); found != items.end()) return found->second;
    if (items.size() == Capacity) {
      const std::vector<const Item*> all = top(Capacity);
      for (std::size_t index = Capacity / 2; index < Capacity; ++index) items.erase(items.find(all[index]->first));
    }
    return items[std::string(name)];
  }

  /// Highest rank first.
  std::vector<const Item*> top(std::size_t count) const {
    std::vector<const Item*> all;
    all.reserve(items.size());
    for (const Item& item : items) all.push_back(&item);
    std::ranges::sort(all, [](const Item* a, const Item* b) {
      return a->second.rank() != b->second.rank() ? a->second.rank() > b->second.rank() : a->first < b->first;
    });
    all.resize(std::min(all.size(), count));
    return all;
  }

  std::map<std::string, Value, std::less<>> items;
};

}  // namespace penstock::console
