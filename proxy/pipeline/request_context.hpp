#pragma once

#include <span>
#include <vector>

#include "policy/decide/requester.hpp"
#include "proxy/audit/write/id.hpp"
#include "proxy/http/sides.hpp"
#include "proxy/net/delivery.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/net/upload.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/record/record_builder.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::pipeline {

/// As of now. It borrows from both.
inline policy::Requester requester_of(const policy::Tool& tool, const grants::GrantPtr& grant) {
  policy::Requester who(tool, grant ? grant->scope.get() : nullptr);
  if (who.depends_on_time()) who.time = net::Loop::current().wall_time();
  return who;
}

/// What the phases of one request or tunnel know about it. It lives on one worker, and borrows the client.
struct RequestContext {
  RequestContext(Services& worker, const Client& caller, audit::Event event)
      : services(worker), client(caller), snapshot(worker.snapshot), record(*this, event) {
    if (++client.memory_binding->exchanges == 1) memory.favour();
  }
  RequestContext(const RequestContext&) = delete;
  ~RequestContext() { --client.memory_binding->exchanges; }

  /// What `per: client` counts it as.
  limits::Client counted() const {
    return grant ? limits::Client(grant->number) : limits::Client(client.endpoint.address);
  }
  // These two are for a client that has been identified.
  policy::Requester requester() const { return requester_of(*tool, grant); }
  /// The tool's, the ceiling's and the grant's.
  std::span<const policy::Limit> limits() const { return with_grant_limits.empty() ? tool->limits : with_grant_limits; }
  const net::AccountPtr& account() const { return memory.account(); }

  std::string_view program() const { return client.program ? std::string_view(client.program->name) : ""; }
  std::string_view grant_id() const { return grant ? std::string_view(grant->id) : ""; }
  const policy::Policy& policy() const { return snapshot->policy; }
  Duration idle_timeout() const { return policy().upstream.timeouts.idle; }
  /// Whether a person has allowed it, so that the policy in force need have no rule for it.
  bool needs_no_rule() const { return is_allowed_once || services.snapshot == outrun; }
  /// A client that has been sent the head of a response can no longer be sent a refusal.
  bool has_responded() const { return status != 0; }
  net::Progress upload_progress() const {
    const net::Wire* wire = recipient != nullptr ? recipient->wire() : nullptr;
    if (wire == nullptr) return is_sending ? net::Progress(bytes_up) : std::nullopt;
    return net::combined(is_sending ? net::Progress(wire->traffic()) : std::nullopt, net::progress_of(*wire));
  }

  Services& services;
  const Client& client;
  SnapshotPtr snapshot;  // The policy that was in force at the start, or when its question was answered.
  SnapshotPtr outrun;    // The worker's policy when that answer came, which may lack its rule.
  bool is_allowed_once = false;
  const audit::Id id = audit::Id::generate();
  const policy::Tool* tool = nullptr;            // Null until the client is identified.
  grants::GrantPtr grant;                        // Null if it has none.
  std::vector<policy::Limit> with_grant_limits;  // Empty unless the grant has limits.
  std::string path;                              // As the client wrote it.
  std::string masked;  // The detectors that have masked a part of the request, as a field's list.
  net::MemoryCharge memory{client.memory_binding->account()};
  int status = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  bool is_sending = false;  // It is allowed, and the upstream has yet to be sent all that the client sends.
  const http::UpstreamSide* recipient = nullptr;  // While such a request is relayed.
  net::Upload upload{[this] { return upload_progress(); }};
  RecordBuilder record;  // Last, because it reads the others when it is destroyed.
};

}  // namespace penstock::pipeline
