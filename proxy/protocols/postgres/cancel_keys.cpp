#include "proxy/protocols/postgres/cancel_keys.hpp"

#include <map>
#include <mutex>

namespace penstock::pipeline::postgres {
namespace {

struct Table {
  std::mutex mutex;
  std::multimap<std::string, OpenSession> sessions;
};

Table& table() {
  static Table one;
  return one;
}

}  // namespace

std::shared_ptr<const void> remember_cancel_key(const std::string& key, OpenSession session) {
  const std::scoped_lock lock(table().mutex);
  const auto entry = table().sessions.emplace(key, std::move(session));
  return {&*entry, [entry](const void* /*entry*/) {
            const std::scoped_lock held(table().mutex);
            table().sessions.erase(entry);
          }};
}

std::optional<OpenSession> find_cancel_key(const std::string& key) {
  const std::scoped_lock lock(table().mutex);
  const auto found = table().sessions.find(key);
  return found == table().sessions.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace penstock::pipeline::postgres
