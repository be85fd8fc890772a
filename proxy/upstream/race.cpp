#include "proxy/upstream/race.hpp"

#include <algorithm>

namespace penstock::upstream {

void alternate_families(std::vector<CheckedEndpoint>& endpoints) {
  bool want_v4 = false;
  for (auto next = endpoints.begin(); next != endpoints.end(); ++next, want_v4 = !want_v4) {
    const auto found =
        std::find_if(next, endpoints.end(), [&](const auto& each) { return each.get().address.is_v4() == want_v4; });
    if (found != endpoints.end()) std::rotate(next, found, found + 1);
  }
}

}  // namespace penstock::upstream
