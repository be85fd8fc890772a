#include "proxy/protocols/postgres/login.hpp"

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/postgres/messages.hpp"
#include "policy/protocols/postgres/startup.hpp"
#include "proxy/audit/write/id.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/protocols/postgres/scram.hpp"

namespace penstock::pipeline::postgres {
namespace {

using namespace protocols::postgres;

constexpr std::size_t max_greeting_size = 64 * 1024;
constexpr std::string_view plain_mechanism = "SCRAM-SHA-256";
constexpr std::string_view bound_mechanism = "SCRAM-SHA-256-PLUS";

// The kinds of authentication message.
constexpr std::uint32_t accepted = 0, sasl_start = 10, sasl_continue = 11, sasl_final = 12;

struct Message {
  char type;
  std::string body;
};

Error misbehaves(std::string_view how) { return {Reason::upstream_failed, fmt::format("the database server {}", how)}; }
Error cannot_log_in(std::string why) { return {Reason::credential_unavailable, std::move(why)}; }

net::Task<Status> read_at_least(net::Stream& server, std::size_t size) {
  if (Status sent = co_await server.flush(); !sent) co_return sent;
  while (server.input().size() < size) {
    if (const net::Input outcome = co_await server.fill(); outcome != net::Input::data) co_return server.broken();
  }
  co_return Status();
}

net::Task<Result<Message>> read_message(net::Stream& server) {
  if (Status read = co_await read_at_least(server, message_head_size); !read) co_return read.error();
  const std::size_t size = 1 + std::size_t{number_at(server.input().view().substr(1))};
  if (size < message_head_size || size > max_greeting_size) co_return misbehaves("does not speak PostgreSQL");
  if (Status read = co_await read_at_least(server, size); !read) co_return read.error();
  const std::span<char> bytes = server.input().take(size);
  co_return Message{bytes.front(), {bytes.begin() + message_head_size, bytes.end()}};
}

Error refusal_in(std::string_view error) {
  const std::string words = printable(error_field(error, 'M'));
  if (error_field(error, 'C').starts_with("28")) return cannot_log_in("the server said: " + words);
  return misbehaves("said: " + words);
}

/// Answers the server's authentication messages.
class Authentication {
 public:
  Authentication(net::Stream& server, const Secret* password) : server_(server), password_(password) {}

  bool is_done() const { return is_done_; }

  net::Task<Status> take(std::string_view body) {
    const std::uint32_t kind = number_at(body);
    const std::string_view data = body.substr(std::min<std::size_t>(body.size(), 4));
    if (kind == accepted && (!scram_ || is_proved_)) {
      is_done_ = true;
    } else if (kind == sasl_start && !scram_) {
      co_return begin(data);
    } else if (kind == sasl_continue && scram_ && !std::exchange(is_challenged_, true)) {
      co_return co_await answer(data);
    } else if (kind == sasl_final && scram_ && scram_->is_proved_by(data)) {
      is_proved_ = true;
    } else if (scram_) {
      co_return misbehaves("did not prove that it knows the password");
    } else {
      co_return cannot_log_in("the server asks for a login other than SCRAM-SHA-256, which would expose the password");
    }
    co_return Status();
  }

 private:
  Status begin(std::string_view mechanisms) {
    if (password_ == nullptr) return cannot_log_in("the server asks for a password, and the rule has none");
    bool offers_binding = false;
    while (!mechanisms.empty()) offers_binding = take_until(mechanisms, '\0') == bound_mechanism || offers_binding;
    std::string channel = server_.channel_binding();
    using Binding = Scram::Binding;
    const Binding binding = channel.empty() ? Binding::none : offers_binding ? Binding::used : Binding::not_offered;
    scram_ = std::make_shared<Scram>(binding, std::move(channel), std::string(audit::Id::generate().text()));
    const std::string first = scram_->first();
    server_.write(
        write_message('p', fmt::format("{}{}{}{}", binding == Binding::used ? bound_mechanism : plain_mechanism, '\0',
                                       number_bytes(first.size()), first)));
    return {};
  }

  net::Task<Status> answer(std::string_view challenge) {
    if (Status taken = scram_->take_challenge(challenge); !taken) co_return taken;
    auto work = [scram = scram_, password = *password_] { return scram->answer(password); };
    net::Task<std::string> working = net::offload(net::max_inline_work + 1, std::move(work));
    const std::string proof = co_await working;
    server_.write(write_message('p', proof));
    co_return Status();
  }

  net::Stream& server_;
  const Secret* password_;
  std::shared_ptr<Scram> scram_;
  bool is_challenged_ = false;
  bool is_proved_ = false;
  bool is_done_ = false;
};

}  // namespace

net::Task<Status> ask_for_tls(net::Stream& server) {
  server.write(write_startup({.kind = Startup::Kind::tls}));
  if (Status read = co_await read_at_least(server, 1); !read) co_return read;
  // Whatever follows the answer counts as the handshake's start, so nothing can be slipped in before it.
  if (server.input().take(1).front() == 'S') co_return Status();
  co_return Error{Reason::upstream_tls_failed,
                  "the database server has no TLS; `plaintext: true` under `postgres` would waive it"};
}

net::Task<Result<Greeting>> log_in(net::Stream& server, std::string startup, const Secret* password,
                                   std::string& state) {
  server.write(startup);
  Authentication authentication(server, password);
  for (Greeting greeting; greeting.messages.size() <= max_greeting_size;) {
    const Result<Message> message = co_await read_message(server);
    if (!message) co_return message.error();
    const auto& [type, body] = *message;
    if (type == 'E') {
      state = error_field(body, 'C');
      co_return refusal_in(body);
    }
    if (type == 'R' && !authentication.is_done()) {
      if (Status taken = co_await authentication.take(body); !taken) co_return taken.error();
      if (!authentication.is_done()) continue;
    } else if (!authentication.is_done() && type != 'v' && type != 'N') {
      co_return misbehaves("skipped the login");
    }
    greeting.messages += write_message(type, body);
    if (type == 'K') greeting.cancel_key = body;
    if (type == 'Z') co_return greeting;
  }
  co_return misbehaves("sent over 64 KiB before it was ready");
}

}  // namespace penstock::pipeline::postgres
