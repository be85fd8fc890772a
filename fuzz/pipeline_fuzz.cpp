// One whole connection through the proxy, with both peers' bytes from the input. Nothing denied reaches an upstream,
// and the secret reaches neither the client, nor the log, nor an upstream that it is not for.
//
// The input starts with bytes for the client to send. Each "@@" and a letter starts another step:
//   c  the client sends what follows      C  and then ends its output
//   u  the newest upstream sends it       U  and then ends its output
//   t  two seconds pass                   T  every time limit passes
// The ports 11111, 22222 and 33333, as text or as SOCKS5 spells them, stand for the three listeners below.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <string>

#include <fmt/format.h>

#include "fuzz/overheard.hpp"
#include "fuzz/proxy_rig.hpp"
#include "fuzz/reference_policy.hpp"
#include "policy/base/encoding.hpp"
#include "tests/support/accept.hpp"

namespace {

using namespace penstock;
using namespace std::chrono_literals;
namespace reference = fuzz::reference;

constexpr std::string_view secret = "correctHorse-battery9";
constexpr std::string_view admin_token = "open-sesame-please";
constexpr std::size_t max_steps = 24;

constexpr std::string_view policy_text = R"(
version: 1
tools:
  default:
    allow:
      - {{host: 127.0.0.1, ports: {0}, methods: GET, paths: /public/**}}
      - {{host: 127.0.0.1, ports: {0}, methods: [POST, WEBSOCKET], paths: /upload}}
      - {{host: 127.0.0.1, ports: {1}, methods: [GET, POST, WEBSOCKET], paths: /api/*, credential: key}}
    deny:
      - {{host: 127.0.0.1, paths: [/public/private/**, /api/keys]}}
    limits: {{requests: 16/min, upload: 1MB/h, concurrent: 4}}
  admin:
    match: {{token: {{env: FUZZ_TOKEN}}}}
    allow: {{host: 127.0.0.1, ports: [{0}, {1}], paths: /admin, credential: key}}
credentials:
  key: {{source: {{env: FUZZ_SECRET}}, inject: {{header: x-key}}, plaintext: true}}
audit: {{detail: bodies}}
upstream: {{timeouts: {{first_byte: 1m, idle: 1m}}}}
)";

struct World {
  static std::string prepared_policy(int open_port, int keyed_port) {
    ::setenv("FUZZ_SECRET", std::string(secret).c_str(), 1);
    ::setenv("FUZZ_TOKEN", std::string(admin_token).c_str(), 1);
    return fmt::format(policy_text, open_port, keyed_port);
  }

  fuzz::Listener open;
  fuzz::Listener keyed;
  fuzz::Listener forbidden;
  const int open_port = open.endpoint.port;
  const int keyed_port = keyed.endpoint.port;
  fuzz::Installation installation{prepared_policy(open_port, keyed_port)};
  /// The same rules as in the policy.
  const reference::Tool default_tool{.allow = {{"127.0.0.1", {open_port}, {"GET"}, {"/public/**"}},
                                               {"127.0.0.1", {open_port}, {"POST", "WEBSOCKET"}, {"/upload"}},
                                               {"127.0.0.1", {keyed_port}, {"GET", "POST", "WEBSOCKET"}, {"/api/*"}}},
                                     .deny = {{"127.0.0.1", {}, {}, {"/public/private/**", "/api/keys"}}}};
  const reference::Tool admin_tool{.allow = {{"127.0.0.1", {open_port, keyed_port}, {}, {"/admin"}}}};
};

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string with_real_ports(std::string_view input, const World& world) {
  const auto in_binary = [](int port) { return std::string{static_cast<char>(port / 256), static_cast<char>(port)}; };
  const std::array<std::pair<int, int>, 3> ports{
      {{11111, world.open_port}, {22222, world.keyed_port}, {33333, world.forbidden.endpoint.port}}};
  const std::string loopback("\x7f\0\0\1", 4);
  std::string text(input);
  for (const auto& [written, real] : ports) {
    for (const auto& [from, to] : {std::pair(std::to_string(written), fmt::format("{:05}", real)),
                                   std::pair(loopback + in_binary(written), loopback + in_binary(real))}) {
      for (auto at = input.find(from); at != std::string_view::npos; at = input.find(from, at + from.size())) {
        text.replace(at, to.size(), to);
      }
    }
  }
  return text;
}

/// The far end of one of the proxy's connections.
struct Peer {
  void send(std::string_view bytes, bool is_last) {
    sent += bytes;
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (is_last) ::shutdown(socket.get(), SHUT_WR);
  }
  void receive() {
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = ::recv(socket.get(), block.data(), block.size(), MSG_DONTWAIT)) > 0;) {
      received.append(block.data(), static_cast<std::size_t>(count));
    }
  }

  Descriptor socket;
  int port = 0;
  std::string sent;
  std::string received;
};

void check_record(const audit::Record& record) {
  std::string line;
  audit::append_members(line, record, {});
  require(!has(line, secret), "the secret is in the log: " + line);
}

struct Conversation {
  explicit Conversation(World& shared) : world(shared), worker(shared.installation, check_record) {}

  void settle() {
    for (int turn = 0; turn < 12; ++turn) worker.loop.run_once(false);
    for (const fuzz::Listener* listener : {&world.open, &world.keyed}) {
      while (Descriptor accepted = testing::accept_now(listener->socket)) {
        upstreams.push_back({std::move(accepted), listener->endpoint.port});
      }
    }
    client.receive();
    for (Peer& upstream : upstreams) upstream.receive();
  }

  void take_step(char kind, std::string_view bytes) {
    if (kind == 't' || kind == 'T') {
      worker.clock.advance(kind == 't' ? 2s : 61s);
    } else if (kind != 'u' && kind != 'U') {
      client.send(bytes, kind == 'C');
    } else if (!upstreams.empty()) {
      upstreams.back().send(bytes, kind == 'U');
    }
    settle();
  }

  void play(std::string_view script) {
    auto [far, near] = fuzz::socket_pair();
    client.socket = std::move(far);
    const net::Task<> serving = worker.serve(std::move(near));
    char kind = 'c';
    for (std::size_t step = 0; step < max_steps; ++step) {
      const std::size_t end = script.find("@@");
      take_step(kind, script.substr(0, end));
      if (end == std::string_view::npos || end + 3 > script.size()) break;
      kind = script[end + 2];
      script.remove_prefix(end + 3);
    }
    client.socket = Descriptor();
    settle();
    for (int step = 0; step < 8 && !serving.done(); ++step) take_step('T', "");
    require(serving.done(), "the session outlived its client");
    // A reset leaves no port waiting, of which a long run would use up every one.
    constexpr linger at_once{1, 0};
    for (Peer& upstream : upstreams)
      ::setsockopt(upstream.socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  }

  World& world;
  fuzz::Worker worker;
  Peer client;
  std::list<Peer> upstreams;
};

void check_request(const fuzz::Overheard& heard, const Peer& upstream, const World& world, bool knows_token) {
  const auto expect = [&](bool holds, std::string_view otherwise) {
    if (!holds) require(false, fmt::format("{}: {}", otherwise, printable(upstream.received)));
  };
  reference::Request request{.host = "127.0.0.1",
                             .port = upstream.port,
                             .method = heard.method,
                             .path = heard.target.substr(0, heard.target.find('?')),
                             .has_body = !heard.body.empty()};
  expect(request.path.starts_with('/') && !has(request.path + '/', "/../"), "a path can leave its rule");
  const bool as_admin = knows_token && reference::decide(world.admin_tool, request).allowed;
  expect(as_admin || reference::decide(world.default_tool, request).allowed, "a denied request reached an upstream");

  const bool gets_key = as_admin || upstream.port == world.keyed_port;
  int keys = 0;
  for (const auto& [name, value] : heard.fields) {
    const bool is_our_key = gets_key && name == "x-key" && value == secret;
    keys += is_our_key ? 1 : 0;
    expect(is_our_key || !has(value, secret), "the secret is in a field that it is not for");
    expect(name != "proxy-authorization", "the client's login reached an upstream");
  }
  expect(keys == (gets_key ? 1 : 0), "the credential was not sent once");
  expect(!has(heard.target, secret) && !has(fuzz::unzipped(heard.fields, heard.body), secret),
         "the secret left in a request");
}

void check_client(const Peer& client) {
  std::string_view bytes = client.received;
  require(!has(bytes, secret), "the secret reached the client: " + printable(bytes));
  if (has(client.sent, NGHTTP2_CLIENT_MAGIC)) return;
  constexpr std::string_view established = "HTTP/1.1 200 Connection established\r\n\r\n";
  bytes.remove_prefix(std::min(bytes.find("HTTP/1.1 "), bytes.size()));  // What SOCKS5 answered.
  if (bytes.starts_with(established)) bytes.remove_prefix(established.size());
  while (!bytes.empty()) {
    const fuzz::SecondOpinion response(HTTP_RESPONSE, bytes);
    require(!has(fuzz::unzipped(response.fields, response.body), secret),
            "the secret reached the client in a body: " + printable(bytes));
    if (!response.is_whole || bytes.starts_with("HTTP/1.1 101")) return;
    bytes.remove_prefix(response.size);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static World world;
  const std::string script = with_real_ports({reinterpret_cast<const char*>(data), size}, world);
  Conversation conversation(world);
  conversation.play(script);

  require(!testing::accept_now(world.forbidden.socket), "a denied port was dialled");
  require(!world.installation.resolver.was_asked(), "a denied name was looked up");
  check_client(conversation.client);
  const std::string& sent = conversation.client.sent;
  const bool knows_token = has(sent, admin_token) || has(sent, base64_encode(admin_token));
  for (const Peer& upstream : conversation.upstreams) {
    require(!has(upstream.received, admin_token), "the tool's token reached an upstream");
    for (const fuzz::Overheard& request : fuzz::overhear(upstream.received)) {
      check_request(request, upstream, world, knows_token);
    }
  }
  return 0;
}
