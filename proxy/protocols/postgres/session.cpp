#include <fmt/format.h>

#include "policy/protocols/postgres/messages.hpp"
#include "policy/protocols/postgres/rule.hpp"
#include "policy/protocols/postgres/startup.hpp"
#include "policy/protocols/summary.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/pipeline/read_hello.hpp"
#include "proxy/protocols/postgres/cancel_keys.hpp"
#include "proxy/protocols/postgres/login.hpp"
#include "proxy/protocols/postgres/statements.hpp"
#include "proxy/protocols/registry.hpp"
#include "proxy/tls/client_hello.hpp"

namespace penstock::pipeline {
namespace postgres {
namespace {

using namespace protocols::postgres;
using Kind = Startup::Kind;

constexpr Duration time_to_open = std::chrono::seconds(30);

class Session final : public TunnelSession {
 public:
  Session(RequestContext& context, net::Stream& client, const Authority& server)
      : context_(context), client_(client), server_(server) {}
  Session(const Session&) = delete;
  ~Session() override;

  net::Task<Status> read_opening() override;
  Result<const policy::Rule*> rule_in(const policy::Tool& tool) const override;
  std::optional<IpAddress> follows_up() const override {
    return followed_ ? std::optional(followed_->address) : std::nullopt;
  }
  net::Task<Status> join(upstream::Connection& server, const upstream::Target& target,
                         CredentialStep& credential) override;
  void sent_to(net::Peer peer, std::string_view bytes) override;
  bool has_said_goodbye() const override { return up_.last_type() == 'X' || has_cancelled_; }
  net::Task<> tell(const Error& error) override;

 private:
  net::Task<Result<Startup>> read_packet();
  net::Task<Status> negotiate();
  net::Task<Status> accept_tls();
  net::Task<Status> reach(upstream::Connection& server, const upstream::Target& target, CredentialStep& credential);
  net::Task<Status> open_session(upstream::Connection& server, const upstream::Target& target,
                                 CredentialStep& credential);
  std::string owned(std::string_view key) const {
    return fmt::format("{} {} {} {}", context_.tool->name, context_.grant_id(), server_.to_string(), key);
  }

  RequestContext& context_;
  net::Stream& client_;
  const Authority& server_;
  std::optional<Startup> startup_;
  std::optional<OpenSession> followed_;  // For a cancel request.
  std::string user_;
  std::string server_state_;  // If the server refused. Drivers act on it.
  bool has_cancelled_ = false;
  std::shared_ptr<const void> cancel_key_;
  MessageCutter up_;
  MessageCutter down_;
  std::optional<Statements> statements_;
  MessageCutter::Visitor note_statement_;
};

Session::~Session() {
  if (!startup_) return;
  const redaction::Matcher& secrets = *context_.services.secrets.matcher();
  protocols::Summary summary(secrets);
  summary.add("kind", "postgres");
  if (startup_->kind == Kind::cancel) summary.add("action", "cancel");
  if (!user_.empty()) summary.add("user", user_);
  if (!startup_->database.empty()) summary.add("database", startup_->database);
  context_.record.note_member("operation", summary.json());
  if (statements_) context_.record.note_member("statements", statements_->json(secrets));
}

net::Task<Result<Startup>> Session::read_packet() {
  for (;;) {
    if (!client_.is_tls() && net::starts_like_tls(client_.input().view())) {
      co_return Error{Reason::bad_request, "the client began with TLS; use sslnegotiation=postgres"};
    }
    Result<std::optional<Startup>> packet = parse_startup(client_.input().view());
    if (!packet) co_return packet.error();
    if (*packet) {
      client_.input().take((*packet)->size);
      co_return std::move(**packet);
    }
    if (const net::Input outcome = co_await client_.fill(); outcome != net::Input::data) co_return client_.broken();
  }
}

net::Task<Status> Session::negotiate() {
  constexpr int most_packets = 3;  // GSS, TLS, and the one that says what it wants.
  for (int count = 0; count < most_packets; ++count) {
    Result<Startup> packet = co_await read_packet();
    if (!packet) co_return packet.error();
    if (packet->kind == Kind::session || packet->kind == Kind::cancel) {
      startup_ = std::move(*packet);
      co_return Status();
    }
    const bool takes_tls = packet->kind == Kind::tls && !client_.is_tls();
    client_.write(takes_tls ? "S" : "N");
    Status status = co_await client_.flush();
    if (status && takes_tls) status = co_await accept_tls();
    if (!status) co_return status;
  }
  co_return Error{Reason::bad_request, "the client keeps asking for encryption"};
}

net::Task<Status> Session::accept_tls() {
  Host name = server_.host;
  // A refused client gets a certificate for the name that it will check, so that it can read its refusal.
  if (is_refused) {
    const Result<net::ClientHello> hello = co_await read_hello(client_);
    if (!hello) co_return hello.error();
    name = hello->server_name.value_or(name);
  }
  co_return co_await context_.services.accept_tls(client_, name);
}

net::Task<Status> Session::read_opening() {
  const std::optional<Status> read = co_await net::within(time_to_open, negotiate());
  if (!read) co_return Error{Reason::client_timeout, "the client sent no start-up packet within 30 seconds"};
  if (!*read || is_refused) co_return *read;
  if (startup_->kind == Kind::session) co_return check_parameters(*startup_);
  followed_ = find_cancel_key(owned(startup_->cancel_key));
  if (!followed_)
    co_return Error{Reason::operation_not_allowed, "the cancel request is for no open connection of this client"};
  startup_->database = followed_->database;
  co_return Status();
}

Result<const policy::Rule*> Session::rule_in(const policy::Tool& tool) const {
  return policy::find_postgres_rule(tool, server_, startup_->database);
}

net::Task<Status> Session::join(upstream::Connection& server, const upstream::Target& target,
                                CredentialStep& credential) {
  const Duration limit = context_.policy().upstream.timeouts.connect;
  const std::optional<Status> joined = co_await net::within(limit, reach(server, target, credential));
  if (joined) co_return *joined;
  co_return Error{Reason::upstream_timeout,
                  fmt::format("logging in to {} took longer than upstream.timeouts.connect", server_.to_string())};
}

net::Task<Status> Session::reach(upstream::Connection& server, const upstream::Target& target,
                                 CredentialStep& credential) {
  if (!target.rule.as<policy::PostgresRule>()->plaintext) {
    upstream::Target secured = target;
    if (followed_) secured.identity = followed_->identity;
    Status status = co_await ask_for_tls(*server.stream);
    if (status) status = co_await context_.services.pool.connector().secure(*server.stream, secured);
    if (!status) co_return status;
  }
  if (!followed_) co_return co_await open_session(server, target, credential);
  // Nothing else of the client's may pass here, since this connection takes no limits.
  server.stream->write(write_startup(*startup_));
  if (Status sent = co_await server.stream->flush(); !sent) co_return sent;
  has_cancelled_ = true;
  co_await server.stream->fill();  // The server closes when it has acted, which the client waits for.
  co_return co_await client_.end_output();
}

net::Task<Status> Session::open_session(upstream::Connection& server, const upstream::Target& target,
                                        CredentialStep& credential) {
  const policy::Rule& rule = target.rule;
  const credentials::Injection* login = credential.empty() ? nullptr : credential.login();
  user_ = rule.as<policy::PostgresRule>()->user;
  // A leased password is good only for the user that came with it.
  if (login != nullptr && !login->user.empty() && (user_.empty() || login->ends)) user_ = login->user;
  const std::string with = rule.credential ? fmt::format(" with the credential '{}'", rule.credential->name) : "";
  if (user_.empty() || user_.find('\0') != std::string::npos) {
    co_return Error{Reason::credential_unavailable,
                    fmt::format("cannot log in{}: it has no username; set postgres.user", with)};
  }

  net::Task<Result<Greeting>> logging_in = log_in(*server.stream, write_startup(*startup_, user_),
                                                  login != nullptr ? &*login->password : nullptr, server_state_);
  const Result<Greeting> greeting = co_await logging_in;
  if (!greeting && greeting.error().reason != Reason::credential_unavailable) co_return greeting.error();
  if (!greeting) {
    credential.note_refused();
    co_return Error{Reason::credential_unavailable,
                    fmt::format("cannot log in as '{}'{}: {}", user_, with, greeting.error().message)};
  }
  cancel_key_ = remember_cancel_key(owned(greeting->cancel_key), {startup_->database, server.address, target.identity});
  const policy::Audit& audit = context_.policy().audit;
  if (rule.audit_detail.value_or(audit.detail) == policy::AuditDetail::bodies) {
    statements_.emplace(audit.max_body, context_.services.secrets.matcher()->longest_match());
    note_statement_ = [this](char type, std::string_view piece, bool is_last) {
      statements_->take(type, piece, is_last);
    };
  }
  client_.write(greeting->messages);
  co_return co_await client_.flush();
}

void Session::sent_to(net::Peer peer, std::string_view bytes) {
  peer == net::Peer::upstream ? up_.feed(bytes, note_statement_) : down_.feed(bytes, {});
}

net::Task<> Session::tell(const Error& error) {
  if (down_.is_between_messages()) client_.write(write_error(error, server_state_));
  co_await client_.flush();
}

std::unique_ptr<TunnelSession> open(RequestContext& context, net::Stream& client, const Authority& server) {
  return std::make_unique<Session>(context, client, server);
}

}  // namespace
}  // namespace postgres

const TunnelProtocol postgres_tunnel{"postgres", postgres::open, protocols::postgres::starts_like_postgres};

}  // namespace penstock::pipeline
