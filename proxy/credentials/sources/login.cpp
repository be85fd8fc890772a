#include <algorithm>
#include <atomic>

#include <fmt/format.h>

#include "proxy/credentials/logins/login_file.hpp"
#include "proxy/credentials/sources/table.hpp"
#include "proxy/net/deadline.hpp"

namespace penstock::credentials {
namespace {

using namespace std::chrono_literals;

constexpr Duration least_time_left = 30s;
constexpr std::chrono::seconds longest_lifetime = 24h * 365;
constexpr int rereads = 5;
constexpr Duration time_to_finish_a_write = 20ms;

/// Quotes only the error's code, since an issuer's other words might hold a token.
Result<Tokens> tokens_from(const upstream::HttpResponse& response, WallTime asked) {
  const boost::json::object body = parse_json_object(response.body).value_or(boost::json::object());
  if (!response.ok()) {
    const boost::json::object& error = section(body, "error");
    const std::string_view code =
        string_member(body, "error")
            .value_or(string_member(error, "code").value_or(string_member(error, "type").value_or("no code")));
    const bool is_final = response.status == 400 || response.status == 401;
    return source_error(fmt::format("the token endpoint answered {} ({}){}", response.status, code,
                                    is_final ? "; sign in again, outside the sandbox" : ""));
  }
  Tokens tokens{secret_member(body, "access_token"), secret_member(body, "refresh_token"),
                secret_member(body, "id_token")};
  if (tokens.access.size() == 0) return source_error("the token endpoint's answer is not JSON with an access_token");
  const std::chrono::seconds lifetime(integer_member(body, "expires_in").value_or(0));
  tokens.expires = asked + (lifetime > 0s ? Duration(std::min(lifetime, longest_lifetime)) : default_lifetime);
  return tokens;
}

Status make_known(Context& context, const Tokens& tokens) {
  for (const auto& [label, secret] :
       {std::pair{"access token", &tokens.access}, std::pair{"refresh token", &tokens.refresh},
        std::pair{"identity token", &tokens.identity}}) {
    if (secret->size() == 0) continue;
    if (Status known = context.make_known(label, *secret); !known) return known;
  }
  return {};
}

/// The file is the one truth, since the agent and other runs use it too.
class Login final : public TokenSource {
 public:
  explicit Login(const policy::LoginSource& settings) : settings_(settings), format_(format_of(settings)) {}

  bool is_per_subject() const override { return false; }
  bool is_outdated(const Clock& clock) const override;
  Status check(Context& context) override;
  net::Task<Result<Minted>> fetch(Context& context, const Subject& subject) override;

 private:
  /// What an issuer gave for a refresh token, which may now be dead.
  struct Renewal {
    Secret spent;
    Tokens fresh;
  };

  net::Task<Result<SavedLogin>> read(Context& context);
  net::Task<Status> refresh(Context& context, const Secret& stale);
  net::Task<Status> renew(Context& context, const SavedLogin& login);
  net::Task<Status> save(Context& context);

  const policy::LoginSource& settings_;
  const LoginFormat* format_;
  std::atomic<std::uint64_t> stamp_ = 0;             // Of the file that `given_` came from.
  std::atomic<WallTime> expires_ = WallTime::max();  // Of `given_`.
  std::uint64_t read_stamp_ = 0;                     // Of the file that was read last.
  Secret given_{""};
  std::optional<Renewal> unsaved_;
};

// The cache's own clock stands still while the machine sleeps.
bool Login::is_outdated(const Clock& clock) const {
  return format_ != nullptr && (stamp_of(settings_.path) != stamp_ || clock.wall_time() >= expires_.load());
}

Status Login::check(Context& context) {
  const Result<SavedLogin> login = read_login(settings_);
  return login ? make_known(context, login->tokens) : login.error();
}

net::Task<Result<SavedLogin>> Login::read(Context& context) {
  read_stamp_ = stamp_of(settings_.path);
  Result<SavedLogin> login = read_login(settings_);
  // Some agents empty the file before they write it.
  for (int count = 0; !login && count < rereads; ++count) {
    co_await net::sleep_for(time_to_finish_a_write);
    read_stamp_ = stamp_of(settings_.path);
    login = read_login(settings_);
  }
  if (!login) co_return login.error();
  if (!login->is_signed_in()) {
    co_return source_error(
        fmt::format("{} no longer holds a login; sign in again, outside the sandbox", settings_.path));
  }
  if (Status known = make_known(context, login->tokens); !known) co_return known.error();
  co_return std::move(login);
}

net::Task<Result<Minted>> Login::fetch(Context& context, const Subject& /*subject*/) {
  const WallTime began = context.clock().wall_time();
  Result<SavedLogin> login = co_await read(context);
  if (!login) co_return login.error();
  // To be asked again while nothing has changed means that the token is old, or that an upstream refused it.
  const bool is_spent = read_stamp_ == stamp_ && given_.matches(login->tokens.access.reveal());
  const bool is_expiring = login->tokens.expires && *login->tokens.expires < began + least_time_left;
  if (login->tokens.refresh.size() != 0 && (is_spent || is_expiring || unsaved_)) {
    const Secret stale = login->tokens.access;
    const Status refreshed = co_await refresh(context, stale);
    login = co_await read(context);
    if (!login) co_return login.error();
    // The agent may have won a race for the same refresh token.
    if (!refreshed && stale.matches(login->tokens.access.reveal())) {
      if (is_spent) stamp_ = read_stamp_;
      co_return source_error(
          fmt::format("cannot refresh the login in {}: {}", settings_.path, refreshed.error().message));
    }
  }
  const Tokens& tokens = login->tokens;
  if (tokens.expires && *tokens.expires <= began && tokens.refresh.size() == 0) {
    co_return source_error(
        fmt::format("the login in {} has expired; sign in again, outside the sandbox", settings_.path));
  }
  given_ = tokens.access;
  expires_ = tokens.expires.value_or(WallTime::max());
  stamp_ = read_stamp_;
  co_return Minted{.secret = tokens.access,
                   .lifetime = tokens.expires ? *tokens.expires - began : Duration(longest_lifetime)};
}

net::Task<Status> Login::refresh(Context& context, const Secret& stale) {
  const std::vector<LockName> names = format_->locks(settings_.path.substr(0, settings_.path.rfind('/')));
  LoginLock lock(context.clock());
  const Status locked = co_await lock.take(names);
  if (!locked) co_return locked;
  const net::Task<> living = lock.show_life();

  if (!unsaved_) {
    const Result<SavedLogin> login = co_await read(context);
    if (!login) co_return login.error();
    if (!stale.matches(login->tokens.access.reveal())) co_return Status();
    const Status renewed = co_await renew(context, *login);
    if (!renewed) co_return renewed;
  }
  co_return co_await save(context);
}

net::Task<Status> Login::renew(Context& context, const SavedLogin& login) {
  Result<upstream::HttpRequest> request = format_->refresh_request(settings_, login.file);
  if (!request) co_return request.error();
  request->fields.add("Accept", "application/json");
  // A file that cannot be written is found now, before its token is spent.
  if (Status written = write_login(settings_, login.file); !written) co_return written;
  const WallTime asked = context.clock().wall_time();
  const Result<upstream::HttpResponse> response = co_await context.send(std::move(*request));
  if (!response) co_return response.error();
  Result<Tokens> fresh = tokens_from(*response, asked);
  if (!fresh) co_return fresh.error();
  unsaved_.emplace(Renewal{login.tokens.refresh, std::move(*fresh)});
  co_return make_known(context, unsaved_->fresh);
}

net::Task<Status> Login::save(Context& context) {
  Result<SavedLogin> login = co_await read(context);
  if (!login) co_return login.error();
  // A sign-in that came meanwhile wins.
  if (unsaved_->spent.matches(login->tokens.refresh.reveal())) {
    format_->store(login->file, unsaved_->fresh, context.clock().wall_time());
    if (Status written = write_login(settings_, login->file); !written) co_return written;
  }
  unsaved_.reset();
  co_return Status();
}

}  // namespace

std::unique_ptr<TokenSource> make_source(const policy::LoginSource& settings) {
  return std::make_unique<Login>(settings);
}

}  // namespace penstock::credentials
