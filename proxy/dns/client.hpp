#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "policy/base/address.hpp"
#include "policy/base/error.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/net/watch.hpp"

struct ares_channeldata;

namespace penstock::net {

struct DnsAnswer {
  std::vector<IpAddress> addresses;
  Duration time_to_live;
};

/// When the search list of resolv.conf is used.
enum class Search { never, if_one_label };

/// Drives c-ares on the current Loop. It uses no aliases.
class DnsClient {
 public:
  using Callback = std::function<void(Result<DnsAnswer>)>;

  /// With no servers, the system's are used.
  static Result<std::unique_ptr<DnsClient>> create(std::span<const Endpoint> servers, bool searches = false);
  /// A client of the same servers that uses the search list, which this one must not.
  Result<std::unique_ptr<DnsClient>> with_search() const { return create(servers_, true); }
  ~DnsClient();

  /// Calls back once, perhaps before returning, unless the client is destroyed first.
  void look_up(const std::string& name, Callback callback);

 private:
  struct Socket {
    explicit Socket(int descriptor) : watch(descriptor) {}

    Watch watch;
    std::optional<Task<>> reading;
    std::optional<Task<>> writing;
  };
  struct Event {
    int readable;
    int writable;
  };

  DnsClient() = default;

  static void on_socket_state(void* self, int descriptor, int wants_read, int wants_write);
  Task<> report_ready(Watch& watch, Event event);
  Task<> process_events();
  Task<> await_work();

  ares_channeldata* channel_ = nullptr;
  std::vector<Endpoint> servers_;
  std::map<int, Socket> sockets_;
  std::vector<Event> events_;
  Signal work_;
  std::optional<Task<>> processing_;
};

}  // namespace penstock::net
