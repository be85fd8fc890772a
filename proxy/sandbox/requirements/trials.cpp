#include "proxy/sandbox/requirements/trials.hpp"

#include <functional>
#include <optional>

#include <sys/wait.h>
#include <unistd.h>

#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"
#include "proxy/sandbox/channel.hpp"
#include "proxy/sandbox/files/view.hpp"
#include "proxy/sandbox/mounts/mounter.hpp"
#include "proxy/sandbox/mounts/stage.hpp"
#include "proxy/sandbox/network.hpp"
#include "proxy/sandbox/privileges.hpp"
#include "proxy/sandbox/programs/landlock.hpp"
#include "proxy/sandbox/requirements/namespaces.hpp"

namespace penstock::sandbox {
namespace {

using Kind = Message::Kind;

Status in_namespaces(const std::function<Status()>& step) {
  auto channels = Channel::make_pair();
  if (!channels) return channels.error();
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  const Result<pid_t> child = fork_into_namespaces();
  if (!child) return child.error();
  if (*child == 0) {
    Status done = become_user(user, group);
    if (done) done = step();
    channels->second.send(done ? Message{Kind::isolated} : Message{.kind = Kind::failed, .text = done.error().message});
    ::_exit(0);
  }
  channels->second.close();
  const std::optional<Message> outcome = channels->first.receive();
  ::waitpid(*child, nullptr, 0);
  if (outcome && outcome->kind == Kind::isolated) return {};
  return with_namespace_advice({Reason::bad_configuration, outcome ? outcome->text : "the trial's process was killed"});
}

template <class T>
Status status_of(const Result<T>& result) {
  return result ? Status() : result.error();
}

}  // namespace

Status try_namespaces() {
  if (Status outside = check_is_outside_a_run(); !outside) return outside;
  // This needs a capability, which a restricted namespace does not give.
  return in_namespaces(drop_capabilities);
}

Status try_network() {
  return in_namespaces([] {
    Descriptor rules;
    return status_of(set_up_network({}, rules));
  });
}

Status try_mounts() {
  return in_namespaces([] { return status_of(Mounter::mount(View(Access::writable), "")); });
}

Status try_overlay(const std::string& layer) {
  return in_namespaces([&layer]() -> Status {
    Result<Stage> stage = Stage::set_up(layer);
    if (!stage) return stage.error();
    if (!stage->writable_overlay({stage->new_directory(0700)}, "/")) return file_error("mount", "an overlay");
    if (layer.empty() || !stage->has_lost_writes()) return {};
    return Error{Reason::bad_configuration,
                 "the state directory cannot hold an overlay's layer, so writes to the home last only for one run; set "
                 "XDG_STATE_HOME to a directory on a local file system, such as ext4"};
  });
}

Status try_system_call_filter() {
  return in_namespaces([] {
    Status done = drop_capabilities();
    if (done) done = filter_system_calls();
    return done ? refuse_signals_to_others() : done;
  });
}

}  // namespace penstock::sandbox
