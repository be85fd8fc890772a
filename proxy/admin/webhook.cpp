#include "proxy/admin/webhook.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/upstream/http_client.hpp"

namespace penstock::server {
namespace {

constexpr std::size_t max_quote_size = 500;

/// A code span that a sandbox's text cannot leave, and in which it mentions nobody and links to nothing.
std::string quoted(std::string_view text) {
  std::string span = "`";
  for (const char c : printable(text.substr(0, max_quote_size))) {
    constexpr std::string_view special = "&<>`";
    constexpr std::string_view escapes[] = {"&amp;", "&lt;", "&gt;", "%60"};
    const std::size_t index = special.find(c);
    span += index == std::string_view::npos ? std::string_view(&c, 1) : escapes[index];
  }
  return span + (text.size() > max_quote_size ? "...`" : "`");
}

std::string text_of(const audit::Record& record, std::uint64_t dropped) {
  if (record.event == audit::Event::grant) {
    return fmt::format("penstock: {}{}", record.message, record.labels.empty() ? "" : '\n' + quoted(record.labels));
  }
  const bool denied = record.decision == audit::Decision::deny;
  const std::string request = fmt::format("{} {}:{}{}", record.method, record.host, record.port, record.path);
  const bool asks = record.event == audit::Event::approval;
  const std::string_view need = record.rule.empty() ? "asks whether to allow" : "needs approval for";
  const std::string_view deed = denied ? "refused" : "found a secret in";
  std::string text = fmt::format("penstock {} {} from {}", asks ? need : deed,
                                 record.host.empty() ? "a request" : quoted(trim(request)),
                                 quoted(record.tool.empty() ? record.client : record.tool));
  if (asks) text += fmt::format("\nSee it with `penstock approvals show {}`", record.id);
  if (denied && record.reason) text += ": " + quoted(code_of(*record.reason));
  for (const audit::Finding& finding : record.findings) {
    text += '\n' + quoted(fmt::format("{} in {}: {}", finding.detector, finding.where, finding.action));
  }
  if (dropped != 0) text += fmt::format("\n{} earlier events were dropped; the audit log has them all", dropped);
  return text;
}

std::string body_of(std::string_view event, const audit::Record& record, std::uint64_t dropped) {
  boost::json::object json{{"text", text_of(record, dropped)}};
  const auto member = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) json[name] = value;
  };
  member("event", event);
  member("id", record.id);
  member("tool", record.tool);
  member("grant", record.grant);
  member("host", record.host);
  if (record.reason) member("reason", code_of(*record.reason));
  json["unfurl_links"] = false;
  json["unfurl_media"] = false;
  return to_json(json);
}

/// Empty if it was delivered.
net::Task<std::string> deliver(upstream::Connector& connector, std::string url, std::string body) {
  upstream::HttpRequest request{.method = "POST", .url = std::move(url), .body = std::move(body)};
  request.fields.add("Content-Type", "application/json");
  auto sending = upstream::send_request(connector, std::move(request), upstream::Plaintext::anywhere);
  const auto answer = co_await net::within(Webhook::time_limit, std::move(sending));
  if (!answer) co_return "no answer within 10 s";
  if (!*answer) co_return answer->error().message;
  co_return (*answer)->ok() ? std::string() : fmt::format("the receiver answered {}", (*answer)->status);
}

}  // namespace

Result<std::shared_ptr<const Webhook::Target>> Webhook::load(const policy::Webhook& settings,
                                                             redaction::KnownSecrets& known) {
  const auto unusable = [](const std::string& why) {
    return Error{Reason::bad_configuration, "server.webhook.url: " + why};
  };
  Result<Secret> url = settings.secret_url ? credentials::read_and_make_known(*settings.secret_url, known)
                                           : Result<Secret>(Secret(settings.url));
  if (!url) return unusable(url.error().message);
  if (settings.secret_url && !policy::Webhook::is_usable(url->reveal())) {
    return unusable(credentials::describe(*settings.secret_url) + " must hold a URL such as https://HOST/PATH");
  }
  return std::make_shared<const Target>(Target{settings, std::move(*url)});
}

void Webhook::aim(std::shared_ptr<const Target> target) {
  const std::lock_guard lock(mutex_);
  target_ = std::move(target);
  on_ = target_ != nullptr;
  if (target_) return;
  queue_.clear();
  approvals_.clear();
}

void Webhook::note(const audit::Record& record) {
  const bool denied = record.decision == audit::Decision::deny;
  const bool asks = record.event == audit::Event::approval && record.action == "ask";
  const bool freezes = record.event == audit::Event::grant;
  if ((!denied && !asks && !freezes && record.findings.empty()) || !on_) return;

  const std::lock_guard lock(mutex_);
  if (!target_) return;
  const policy::Webhook& wanted = target_->settings;
  const bool as_secret = wanted.on_secret && !record.findings.empty();
  const bool is_urgent = (asks && wanted.on_approval) || (freezes && wanted.on_freeze);
  if (!as_secret && !(denied && wanted.on_deny) && !is_urgent) return;
  const std::string_view event = asks ? "approval" : freezes ? "freeze" : as_secret ? "secret" : "deny";
  if (is_urgent ? approvals_.size() >= max_queued_approvals : queue_.size() >= max_queued) {
    ++counts_.dropped;
    ++untold_drops_;
    return;
  }
  std::string body = body_of(event, record, std::exchange(untold_drops_, 0));
  if (is_urgent) {
    approvals_.push_back({.body = std::move(body), .attempts_left = max_attempts});
  } else {
    queue_.push_back(std::move(body));
  }
  if ((is_urgent || queue_.size() == 1) && sender_ != nullptr) sender_->post([this] { queued_.notify(); });
}

std::optional<Webhook::Post> Webhook::take() {
  const std::lock_guard lock(mutex_);
  sender_ = &net::Loop::current();
  std::optional<Post> post;
  const auto is_due = [now = sender_->now()](const Post& each) { return each.not_before <= now; };
  if (const auto due = std::ranges::find_if(approvals_, is_due); due != approvals_.end()) {
    post = std::move(*due);
    approvals_.erase(due);
  } else if (!queue_.empty()) {
    post = Post{.body = std::move(queue_.front())};
    queue_.pop_front();
  }
  if (post) post->target = target_;
  return post;
}

bool Webhook::has_approvals() const {
  const std::lock_guard lock(mutex_);
  return !approvals_.empty();
}

void Webhook::try_again(Post post) {
  post.not_before = net::Loop::current().now() + interval * (1 << (max_attempts - post.attempts_left - 1));
  const std::lock_guard lock(mutex_);
  if (target_) approvals_.push_back(std::move(post));
}

net::Task<> Webhook::run(upstream::Connector& connector) {
  const net::Loop& loop = net::Loop::current();
  for (Instant paid_until = loop.now();;) {
    std::optional<Post> post = take();
    if (!post) {
      if (has_approvals()) {
        co_await net::sleep_for(interval);
      } else {
        co_await queued_.wait();
      }
      continue;
    }
    net::Task<std::string> delivery = deliver(connector, std::string(post->target->url.reveal()), post->body);
    const std::string failure = co_await delivery;
    note_outcome(failure);
    if (!failure.empty() && --post->attempts_left > 0) try_again(std::move(*post));
    paid_until = std::max(paid_until, loop.now()) + interval;
    const Duration ahead = paid_until - loop.now() - (burst - 1) * interval;
    if (ahead > Duration::zero()) co_await net::sleep_for(ahead);
  }
}

void Webhook::note_outcome(const std::string& failure) {
  {
    const std::lock_guard lock(mutex_);
    ++(failure.empty() ? counts_.sent : counts_.failed);
  }
  if (std::exchange(reported_failure_, failure) == failure) return;
  report_(failure.empty() ? "the webhook works again"
                          : "the webhook failed: " + printable(secrets_.matcher()->masked_for_log(failure)));
}

Webhook::Counts Webhook::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace penstock::server
