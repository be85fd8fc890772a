#include "policy/base/encoding.hpp"
#include "policy/protocols/git/request.hpp"
#include "policy/protocols/git/rule.hpp"
#include "proxy/http/codings/coding.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/pipeline/request_fields.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::pipeline {
namespace {

using Service = policy::GitEndpoint::Service;

/// So that a report is never much larger than the commands that it answers.
constexpr std::size_t max_explained_refs = 256;

bool is_lfs(Service service) {
  return service == Service::lfs_batch || service == Service::lfs_read || service == Service::lfs_upload ||
         service == Service::lfs_lock;
}

/// After these the upstream may have taken the push, so git must not be told that it was rejected.
bool leaves_outcome_unknown(Reason reason) {
  return reason == Reason::upstream_failed || reason == Reason::upstream_timeout ||
         reason == Reason::secret_in_response;
}

/// Git's servers ignore any other coding and read the bytes as they are, which could say something else than they
/// decode to. Nothing that starts as gzip does means anything to them.
Status check_coding(const http::RequestHead& request) {
  using http::codings::Coding;
  const std::optional<Coding> coding = http::codings::coding_in(request.fields, "Content-Encoding");
  if (coding == Coding::identity || coding == Coding::gzip) return {};
  return Error{Reason::unscannable_body, "the only Content-Encoding that a git push or an LFS batch may have is gzip"};
}

/// Holds only a push's commands, so that its pack streams.
class GitCheck final : public ProtocolCheck {
 public:
  GitCheck(BindingRules rules, const http::RequestHead& request) : rules_(rules.begin(), rules.end()) {
    request_.endpoint =
        policy::git_endpoint_of(request.method, request.path(), method_overrides(request.fields), request.has_body);
    request_.announces_push =
        service() == Service::advertisement && percent_decode(request.target).find("receive-pack") != std::string::npos;
    const std::string_view query = std::string_view(request.target).substr(request.path().size());
    has_gits_query_ = query == (request_.announces_push ? "?service=git-receive-pack" : "");
  }

  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override {
    if (service() != Service::push && service() != Service::lfs_batch) co_return Status();
    if (Status plain = check_coding(request); !plain) co_return plain;
    if (service() == Service::push) co_return co_await read_push(body);
    co_return co_await read_batch(body);
  }

  Status judge(BindingRules rules) const override { return protocols::judge_git(rules, request_); }

  void summarise(protocols::Summary& summary) const override {
    if (service() == Service::unclear_read) return;
    summary.add("kind", "git");
    if (!request_.endpoint.repository.empty()) summary.add("repository", request_.endpoint.repository);
    summary.add("action", request_.action());
    if (!request_.push) return;
    std::vector<std::string> refs;
    std::vector<std::string> deleted;
    for (const protocols::RefUpdate& update : request_.push->updates) {
      refs.push_back(update.ref);
      if (update.deletes) deleted.push_back(update.ref);
    }
    summary.add_list("refs", refs);
    summary.add_list("deleted", deleted);
    summary.add_list("options", request_.push->options);
  }

  void recast(const Error& error, Refusal& refusal) const override {
    const std::string message = "penstock: " + error.message;
    if (is_lfs(service())) {
      refusal.head.fields.set("Content-Type", "application/vnd.git-lfs+json");
      refusal.body = to_json({{"message", message}}) + '\n';
    } else if (expects_report() && !leaves_outcome_unknown(error.reason)) {
      refusal.head.status = 200;
      refusal.head.fields.set("Content-Type", "application/x-git-receive-pack-result");
      refusal.body = protocols::report_rejection(*request_.push, reasons_for(error), message);
    }
  }

  bool listens_only_after_sending() const override { return expects_report(); }
  bool is_preliminary(BindingRules /*asking*/) const override {
    return has_gits_query_ && (request_.announces_push || (request_.push && request_.push->updates.empty()));
  }

 private:
  Service service() const { return request_.endpoint.service; }
  bool expects_report() const { return request_.push && request_.push->wants_report; }

  net::Task<Status> read_push(HeldBody& body) {
    protocols::PushParser parser;
    for (;;) {
      if (Status sound = parser.parse(body.content(), body.is_whole()); !sound) co_return sound;
      if (parser.is_done()) break;
      const Status held = co_await body.hold_more();
      if (!held) co_return held;
    }
    request_.push = parser.push();
    // The parsed commands are about as large as their text, and so is a report on them.
    memory_.move_to(body.account());
    co_return memory_.cover(2 * body.content().size());
  }

  net::Task<Status> read_batch(HeldBody& body) {
    const Status held = co_await body.hold_all();
    if (!held) co_return held;
    const auto parse = [text = body.share()] { return protocols::read_lfs_batch(*text); };
    net::Task<Result<Service>> parsing = net::offload(body.content().size(), parse);
    const Result<Service> meant = co_await parsing;
    if (!meant) co_return meant.error();
    request_.endpoint.service = *meant;
    co_return Status();
  }

  std::vector<std::string> reasons_for(const Error& error) const {
    const std::vector<const policy::Rule*> deciding = policy::most_specific_for(rules_, request_.endpoint.repository);
    std::vector<std::string> reasons;
    for (const protocols::RefUpdate& update : request_.push->updates) {
      if (reasons.size() >= max_explained_refs) {
        reasons.emplace_back("refused");
        continue;
      }
      std::string why = protocols::objection_to(update, deciding);
      if (why.empty()) why.append("the whole push was refused, ").append(code_of(error.reason));
      reasons.push_back("penstock: " + why);
    }
    return reasons;
  }

  std::vector<const policy::Rule*> rules_;
  protocols::GitRequest request_;
  net::MemoryCharge memory_;
  bool has_gits_query_ = false;
};

}  // namespace

std::unique_ptr<ProtocolCheck> make_git_check(BindingRules rules, const http::RequestHead& request) {
  return std::make_unique<GitCheck>(rules, request);
}

}  // namespace penstock::pipeline
