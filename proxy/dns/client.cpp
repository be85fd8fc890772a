#include "proxy/dns/client.hpp"

#include <algorithm>

#define CARES_NO_DEPRECATED  // The replacements are newer than the oldest release that is supported.
#include <ares.h>
#include <fmt/format.h>

#include "proxy/net/socket.hpp"

namespace penstock::net {
namespace {

using std::chrono::microseconds;
using std::chrono::seconds;

constexpr int first_try_milliseconds = 2000;
constexpr int tries = 2;
constexpr std::size_t max_addresses = 32;

Result<DnsAnswer> read_answer(int status, const ares_addrinfo* found) {
  if (status != ARES_SUCCESS) return Error{Reason::dns_failed, ares_strerror(status)};
  DnsAnswer answer{{}, Duration::max()};
  const auto lasts = [&](int ttl) { answer.time_to_live = std::min<Duration>(answer.time_to_live, seconds(ttl)); };
  for (const auto* alias = found->cnames; alias != nullptr; alias = alias->next) lasts(alias->ttl);
  for (const auto* node = found->nodes; node != nullptr && answer.addresses.size() < max_addresses;
       node = node->ai_next) {
    answer.addresses.push_back(endpoint_of(node->ai_addr).address);
    lasts(node->ai_ttl);
  }
  if (answer.addresses.empty()) return Error{Reason::dns_failed, "the name has no address"};
  return answer;
}

void on_answer(void* argument, int status, int /*timeouts*/, ares_addrinfo* found) {
  const std::unique_ptr<DnsClient::Callback> callback(static_cast<DnsClient::Callback*>(argument));
  if (status != ARES_EDESTRUCTION) (*callback)(read_answer(status, found));
  if (found != nullptr) ares_freeaddrinfo(found);
}

}  // namespace

Result<std::unique_ptr<DnsClient>> DnsClient::create(std::span<const Endpoint> servers, bool searches) {
  [[maybe_unused]] static const int initialised = ares_library_init(ARES_LIB_INIT_ALL);
  std::unique_ptr<DnsClient> client(new DnsClient);
  client->servers_.assign(servers.begin(), servers.end());
  ares_options options{};
  options.flags = ARES_FLAG_NOALIASES | (searches ? 0 : ARES_FLAG_NOSEARCH);
  options.timeout = first_try_milliseconds;
  options.tries = tries;
  options.sock_state_cb = on_socket_state;
  options.sock_state_cb_data = client.get();
  // ares_getaddrinfo of 1.18 ignores ARES_FLAG_NOSEARCH, so the search list is also set, to nothing.
  int given =
      ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB | (searches ? 0 : ARES_OPT_DOMAINS);
#ifdef ARES_OPT_QUERY_CACHE
  given |= ARES_OPT_QUERY_CACHE;  // With a lifetime of 0 it is off. The Resolver has its own bounded cache.
#endif
  int status = ares_init_options(&client->channel_, &options, given);
  if (status == ARES_SUCCESS && !servers.empty()) {
    std::string list;
    for (const Endpoint& server : servers) list += (list.empty() ? "" : ",") + server.to_string();
    status = ares_set_servers_ports_csv(client->channel_, list.c_str());
  }
  if (status != ARES_SUCCESS) {
    return Error{Reason::bad_configuration, fmt::format("cannot set up the resolver: {}", ares_strerror(status))};
  }
  client->processing_ = client->process_events();
  return client;
}

DnsClient::~DnsClient() {
  if (channel_ != nullptr) ares_destroy(channel_);
}

void DnsClient::look_up(const std::string& name, Callback callback) {
  // Sorting would connect a socket to each answer before the address check has seen it.
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, on_answer, new Callback(std::move(callback)));
  work_.notify();  // The next timeout may have changed.
}

void DnsClient::on_socket_state(void* self, int descriptor, int wants_read, int wants_write) {
  DnsClient& client = *static_cast<DnsClient*>(self);
  if (wants_read == 0 && wants_write == 0) {
    client.sockets_.erase(descriptor);
    return;
  }
  Socket& socket = client.sockets_.try_emplace(descriptor, descriptor).first->second;
  socket.reading.reset();
  socket.writing.reset();
  if (wants_read != 0) socket.reading = client.report_ready(socket.watch, {descriptor, ARES_SOCKET_BAD});
  if (wants_write != 0) socket.writing = client.report_ready(socket.watch, {ARES_SOCKET_BAD, descriptor});
}

// Processing an event may close its socket, so the socket's own task only reports it.
Task<> DnsClient::report_ready(Watch& watch, Event event) {
  for (;;) {
    if (event.readable != ARES_SOCKET_BAD) {
      co_await watch.readable();
    } else {
      co_await watch.writable();
    }
    events_.push_back(event);
    work_.notify();
  }
}

Task<> DnsClient::await_work() { co_await work_.wait(); }

Task<> DnsClient::process_events() {
  for (;;) {
    Task<> work = await_work();
    if (timeval wait{}; ares_timeout(channel_, nullptr, &wait) != nullptr) {
      Task<> timeout = sleep_for(seconds(wait.tv_sec) + microseconds(wait.tv_usec));
      co_await first_of(work, timeout);
    } else {
      co_await work;
    }
    for (const Event event : std::exchange(events_, {})) ares_process_fd(channel_, event.readable, event.writable);
    ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  }
}

}  // namespace penstock::net
