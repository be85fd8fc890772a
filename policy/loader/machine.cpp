#include "policy/loader/machine.hpp"

#include <unistd.h>

#include "policy/types/text.hpp"

namespace penstock::policy {

std::string Machine::variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string() : found->second;
}

std::string Machine::path_variable(std::string_view name) const {
  std::string path = variable(name);
  return path.starts_with('/') ? path : std::string();
}

Machine this_machine() {
  Machine machine;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = take_until(value, '=');
    machine.environment.emplace(name, value);
  }
  return machine;
}

}  // namespace penstock::policy
