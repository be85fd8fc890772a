#include "proxy/server/handover/upgrades.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "proxy/credentials/store.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"
#include "proxy/server/settings/stable_name.hpp"

namespace penstock::server::handover {
namespace {

std::string socket_file_for(const policy::Policy& policy) {
  return short_digest(stable_name_of(policy.file) + '\0' + policy.server.replica) + ".sock";
}

}  // namespace

Upgrades::Upgrades(net::Loop& loop, const policy::Policy& policy) : name_(socket_file_for(policy)), relay_(loop) {}

Status Upgrades::find_socket(bool creates) {
  if (directory_) return {};
  const Result<std::string> state = state_directory();
  if (!state) return state.error();
  const std::string directory = *state + "/upgrades";
  if (Status made = creates ? make_private_directory(directory) : Status(); !made) return made;
  directory_ = Descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) return file_error("open", directory);
  // The directory's own path may be too long for a socket.
  path_ = fmt::format("/proc/self/fd/{}/{}", directory_.get(), name_);
  return {};
}

net::Task<Result<Message>> Upgrades::next(Channel& channel, Duration patience) {
  std::optional<std::optional<Message>> arrived = co_await net::within(patience, channel.receive());
  if (!arrived) co_return failure("the other process did not answer in time");
  if (!*arrived) co_return failure("the other process has stopped or given up");
  Message& message = **arrived;
  if (string_member(message, "type") != "refused") co_return std::move(message);
  co_return failure(std::string(string_member(message, "why").value_or("")));
}

net::Task<> Upgrades::follow(Channel& channel) {
  for (;;) {
    const std::optional<Message> message = co_await channel.receive();
    if (!message) break;
    if (!relay_.take(*message, channel)) {
      credentials::report_on_stderr("warning: the other process sent a grant that this version cannot read");
    }
  }
  relay_.remove(channel);
}

}  // namespace penstock::server::handover
