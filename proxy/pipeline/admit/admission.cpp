#include "proxy/pipeline/admit/admission.hpp"

#include <fmt/format.h>

#include "proxy/net/deadline.hpp"
#include "proxy/net/handover.hpp"
#include "proxy/net/until.hpp"
#include "proxy/pipeline/admit/certificate_hint.hpp"

namespace penstock::pipeline {

void Admission::allow(const upstream::Target& target, const http::RequestHead* request) {
  request_ = request;
  context_.record.allow();
  reload_check_.note_allowed(target, request);
}

net::Task<Status> Admission::take_limits() {
  const policy::Rule& rule = target().rule;
  const limits::Client counted = context_.counted();
  limits::Ticket ticket = context_.services.limiter.reserve(context_.limits(), rule.limits, counted);
  if (ticket.state() == limits::Ticket::State::queued) {
    net::Handover<bool> turn;
    ticket.when_ready([send = turn.sender()] { send(true); });
    co_await net::within(limits::queue_timeout, turn.value());
    ticket.give_up();
  }
  if (ticket.state() != limits::Ticket::State::granted) co_return ticket.refusal().error;
  ticket_.emplace(std::move(ticket));
  account_ = context_.services.limiter.account_for(context_.limits(), rule.limits, counted);
  if (!account_) co_return Status();

  constexpr std::uint64_t beyond_any_budget = std::uint64_t{1} << 52U;
  head_size_ = request_ != nullptr ? size_of(*request_) : 0;
  const std::uint64_t body_size = request_ != nullptr ? request_->content_length.value_or(0) : 0;
  co_return co_await account_->open(head_size_ + std::min(body_size, beyond_any_budget));
}

net::Task<Status> Admission::try_limits() {
  const Status fits = co_await take_limits();
  release();
  co_return fits;
}

net::Task<Status> Admission::reserve(std::size_t memory) {
  Status status = co_await take_limits();
  if (status) status = co_await context_.memory.reserve(context_.memory.size() + memory);
  if (status) status = co_await context_.record.commit_begin();
  co_return status;
}

Error Admission::note_failure(const Error& error) {
  const Authority& authority = target().authority;
  is_spent_ = status_of(error.reason) != 403 || !authority.host.address();
  if (error.reason == Reason::upstream_tls_failed) return with_certificate_hint(error, target().rule.credential.get());
  if (authority.host.address()) return error;
  context_.record.fail(error);
  if (error.reason == Reason::address_not_allowed) {
    const std::string& id = target().rule.id;
    return {error.reason, fmt::format("{} resolves to an address that {} may not reach; the audit log names it, "
                                      "and the rule's `addresses` could allow it",
                                      authority.host.text(), id.empty() ? "a rule for it" : "rule " + id)};
  }
  if (constexpr std::string_view opening = "cannot connect to "; error.message.starts_with(opening)) {
    return {error.reason,
            std::string(opening) + authority.to_string() + error.message.substr(error.message.rfind(": "))};
  }
  return error;
}

Status Admission::before_dial() {
  Status kept = reload_check_.review();
  is_spent_ = is_spent_ || kept.has_value();
  chose_a_name_ = kept && target().rule.host.is_wildcard() && !target().authority.host.address();
  return kept;
}

net::Task<Status> Admission::under_review(net::Task<Status> work) {
  net::Task<Status> running = std::move(work);  // A local ends with the body; a parameter would outlive it.
  while (!running.done()) {
    co_await net::until(context_.services.reloaded, running);
    if (Status kept = running.done() ? Status() : reload_check_.review(); !kept) co_return kept;
  }
  co_return running.result();
}

void Admission::release() {
  const bool is_refunded = !is_spent_ && !chose_a_name_;
  if (ticket_ && is_refunded) ticket_->refund();
  if (account_ && is_refunded) account_->refund();
  account_.reset();
  ticket_.reset();
}

}  // namespace penstock::pipeline
