#include <deque>

#include <fmt/format.h>

#include "policy/protocols/model/masking.hpp"
#include "policy/protocols/unreadable.hpp"
#include "proxy/net/fairness/job_pool.hpp"
#include "proxy/pipeline/body/media_type.hpp"
#include "proxy/pipeline/request_context.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"
#include "proxy/pipeline/scan/unmaskable.hpp"
#include "proxy/protocols/model/reply_body.hpp"
#include "proxy/protocols/registry.hpp"

namespace penstock::pipeline {
namespace {

using protocols::ModelEndpoint;
using protocols::ModelRequest;
using protocols::unreadable;
using Messages = std::vector<std::string>;

// Anthropic takes 32 MB, OpenAI 50 MB and Gemini 100 MB.
constexpr std::size_t max_call_size = std::size_t{128} << 20U;
constexpr std::size_t max_open_calls = 64;
// For a context that the vendor keeps, and whose size has not been seen.
constexpr std::uint64_t usual_kept_input = 200'000;

/// All that takes time in step with a body's size.
struct Prepared {
  ModelRequest request;
  redaction::Findings findings;
  std::optional<std::string> body;  // Unset: it is unchanged.
  bool asked_for_usage = false;
};

struct Preparation {
  Result<Prepared> operator()() const {
    Result<protocols::ModelReading> reading = protocols::read_model_request(endpoint, *body);
    if (!reading) return reading.error();
    Prepared prepared;
    std::vector<protocols::TextEdit> edits =
        protocols::masks_for(*body, *reading, *matcher, treatment, *stand_ins, prepared.findings);
    prepared.asked_for_usage = reading->asking_for_usage && may_change;
    if (prepared.asked_for_usage) edits.push_back(*reading->asking_for_usage);
    if (!edits.empty()) prepared.body = protocols::edited(*body, std::move(edits));
    prepared.request = std::move(reading->request);
    return prepared;
  }

  ModelEndpoint endpoint;
  std::shared_ptr<const std::string> body;
  std::shared_ptr<const redaction::Matcher> matcher;
  redaction::Treatment treatment;
  std::shared_ptr<protocols::StandIns> stand_ins;
  bool may_change;
};

/// For calls to a model, by HTTP or as the messages of a WebSocket.
class ModelCheck final : public ProtocolCheck, MessageCheck {
 public:
  ModelCheck(BindingRules rules, const http::RequestHead& request)
      : rules_(rules.begin(), rules.end()),
        is_websocket_(request.websocket),
        is_call_(protocols::is_model_call(request.method, request.has_body)),
        endpoint_(protocols::model_endpoint(request.method, request.path())) {
    follow(rules);
  }
  ~ModelCheck() override {
    if (setting_ && setting_->context.bytes_up == 0 && !calls_.empty()) calls_.front().cancel();
  }

  void attach(const CheckSetting& setting) override { setting_.emplace(setting); }
  bool masks_the_body() const override { return is_call_; }
  MessageCheck* messages() override { return this; }
  net::Task<Status> read(http::RequestHead& request, HeldBody& body) override;
  Status judge(BindingRules rules) const override;
  void follow(BindingRules rules) override;
  net::Task<Status> reserve() override;
  void summarise(protocols::Summary& summary) const override;
  void recast(const Error& error, Refusal& refusal) const override;
  net::Task<Result<http::Source*>> filter_response(http::ResponseHead& head, http::Source& body) override;

  net::Task<Result<Messages>> send(std::string message) override;
  net::Task<Result<Messages>> receive(std::string message) override;
  std::string farewell(const Error& error) const override {
    return protocols::model_error(endpoint_->api, status_of(error.reason), error).body;
  }

 private:
  /// A rule in force, in a form that may outlive its policy.
  struct Terms {
    std::string id;
    std::shared_ptr<const policy::ModelRule> rule;
  };

  static std::vector<Terms> terms_of(BindingRules rules);
  Error explained(const Error& error) const;
  Status judge_by(const std::vector<Terms>& terms) const;
  /// Reads and masks a call. Gives the text to send, if that is another.
  net::Task<Result<std::optional<std::string>>> prepare(std::shared_ptr<const std::string> body, bool may_change);
  net::Task<Status> open_call();

  std::vector<const policy::Rule*> rules_;  // Of the policy that the exchange began with.
  std::vector<Terms> terms_;
  const bool is_websocket_;
  const bool is_call_;
  const Result<ModelEndpoint> endpoint_;
  std::optional<CheckSetting> setting_;
  std::shared_ptr<protocols::StandIns> stand_ins_;
  std::shared_ptr<protocols::ReplyReader> reader_;
  std::optional<ModelRequest> request_;  // The latest.
  bool asked_for_usage_ = false;
  std::size_t unanswered_messages_ = 0;
  bool has_answer_ = false;      // The oldest call's reply has begun.
  std::deque<ModelCall> calls_;  // Oldest first.
  std::optional<ReplyBody> reply_;
  struct {
    std::string id;
    std::uint64_t tokens = 0;
  } last_reply_;  // On a WebSocket, where most calls continue it.
};

std::vector<ModelCheck::Terms> ModelCheck::terms_of(BindingRules rules) {
  std::vector<Terms> terms;
  for (const policy::Rule* rule : rules) terms.push_back({rule->id, {rule->protocol, rule->as<policy::ModelRule>()}});
  return terms;
}

void ModelCheck::follow(BindingRules rules) { terms_ = terms_of(rules); }

Error ModelCheck::explained(const Error& error) const {
  if (error.reason != Reason::operation_not_allowed) return error;
  return unreadable(fmt::format("rule {} refuses this request: {}", terms_.front().id, error.message));
}

net::Task<Result<std::optional<std::string>>> ModelCheck::prepare(std::shared_ptr<const std::string> body,
                                                                  bool may_change) {
  SecretFilter& filter = setting_->outbound;
  // The scanner unescapes a copy, and masking makes another.
  net::MemoryCharge copies(filter.account());
  const std::size_t size = body->size();
  if (Status room = co_await copies.reserve(2 * size); !room) co_return room.error();
  const std::shared_ptr<const redaction::Matcher> matcher = filter.latest_matcher();  // The findings borrow from it.
  const Preparation preparation{*endpoint_, std::move(body),
                                matcher,    filter.treatment(may_change ? Content::text : Content::unmaskable),
                                stand_ins_, may_change};
  net::Task<Result<Prepared>> preparing = net::offload(size, preparation);
  Result<Prepared> prepared = co_await preparing;
  if (!prepared) co_return explained(prepared.error());
  // A WebSocket's later messages may leave the model out.
  if (prepared->request.model.empty() && request_) prepared->request.model = request_->model;
  request_ = std::move(prepared->request);
  asked_for_usage_ = prepared->asked_for_usage;
  if (Status clean = filter.note_body(prepared->findings); !clean) co_return clean.error();
  co_return std::move(prepared->body);
}

net::Task<Status> ModelCheck::read(http::RequestHead& request, HeldBody& body) {
  if (!is_call_) co_return Status();
  if (!endpoint_) co_return explained(endpoint_.error());
  stand_ins_ = setting_->context.services.stand_ins->of(setting_->context.account()->name());
  reader_ = std::make_shared<protocols::ReplyReader>(endpoint_->api, stand_ins_);
  if (is_websocket_) co_return Status();

  if (media_type_of(request) != "application/json")
    co_return explained(unreadable("Content-Type is not application/json"));
  body.set_limit(max_call_size);
  Status held = co_await body.hold_all();
  if (held) held = setting_->outbound.check_trailers(body.trailers());
  if (!held) co_return held;
  Result<std::optional<std::string>> changed = co_await prepare(body.share(), !has_unmaskable_body(request));
  if (!changed) co_return changed.error();
  // Compressed data can hold bytes that decode to nothing, and so were not scanned.
  body.replace(std::move(*changed));
  request.fields.remove("Content-Encoding");
  request.content_length = body.content().size();
  request.fields.set("Accept-Encoding", "identity");
  co_return Status();
}

Status ModelCheck::judge_by(const std::vector<Terms>& terms) const {
  if (!request_) return {};
  for (const auto& [id, rule] : terms) {
    if (const Status permitted = protocols::check(*rule, *request_); !permitted) {
      return unreadable(fmt::format("rule {} refuses this request: {}", id, permitted.error().message));
    }
  }
  const RequestContext& context = setting_->context;
  const Snapshot& in_force = *context.services.snapshot;
  const policy::Tool* tool = in_force.policy.find_tool(context.tool->name);
  return protocols::check_fetches(
      requester_of(tool != nullptr ? in_force.amended(*tool, context.grant_id()) : *context.tool, context.grant),
      setting_->host, *request_);
}

Status ModelCheck::judge(BindingRules rules) const { return judge_by(terms_of(rules)); }

net::Task<Status> ModelCheck::open_call() {
  ModelCall& call = calls_.emplace_back(*setting_, rules_, *request_);
  if (endpoint_->work == ModelEndpoint::Work::free) co_return Status();
  const std::string& kept = request_->kept_context;
  const std::uint64_t kept_input = kept.empty() ? 0 : kept == last_reply_.id ? last_reply_.tokens : usual_kept_input;
  co_return co_await call.reserve(*request_, endpoint_->work, kept_input);
}

net::Task<Status> ModelCheck::reserve() {
  if (!is_call_ || is_websocket_) co_return Status();
  co_return co_await open_call();
}

void ModelCheck::summarise(protocols::Summary& summary) const {
  if (!is_call_) return;
  summary.add("kind", "model");
  if (!request_) return;
  if (!request_->model.empty()) summary.add("model", request_->model);
  summary.add_list("server_tools", std::vector(request_->server_tools.begin(), request_->server_tools.end()));
  std::vector<std::string> urls;
  for (const ModelRequest::Fetch& fetch : request_->fetches) urls.push_back(fetch.url.substr(0, fetch.url.find('?')));
  summary.add_list("urls", urls);
}

void ModelCheck::recast(const Error& error, Refusal& refusal) const {
  if (!endpoint_) return;
  protocols::ModelError told = protocols::model_error(endpoint_->api, refusal.head.status, error);
  refusal.body = std::move(told.body);
  refusal.head.fields.set("Content-Type", "application/json");
  for (const auto& [name, value] : told.fields) refusal.head.fields.set(name, value);
}

net::Task<Result<http::Source*>> ModelCheck::filter_response(http::ResponseHead& head, http::Source& body) {
  if (calls_.empty() || endpoint_->work == ModelEndpoint::Work::free) co_return &body;
  if (head.status >= 300) calls_.front().cancel();
  if (head.status >= 300 || !head.has_body) co_return &body;
  const std::optional<http::codings::Coding> coding = http::codings::coding_in(head.fields, "Content-Encoding");
  if (!coding) co_return Error{Reason::upstream_failed, "the model's reply has a coding that cannot be read"};
  // ChatGPT's back end names no type for its events.
  const std::string type = media_type_of(head);
  const bool is_stream = type == "text/event-stream" || (type.empty() && request_->streams);
  using Format = protocols::ReplyFraming::Format;
  const ReplyBody::Setup setup{*coding, is_stream ? Format::event_stream : Format::json, reader_, calls_.front(),
                               asked_for_usage_ && is_stream};
  for (const std::string_view name : {"Content-Encoding", "Content-Digest", "Repr-Digest", "ETag"})
    head.fields.remove(name);
  head.content_length.reset();
  co_return &reply_.emplace(body, setup, setting_->context.account());
}

net::Task<Result<Messages>> ModelCheck::send(std::string message) {
  const auto text = std::make_shared<std::string>(std::move(message));
  Result<std::optional<std::string>> changed = co_await prepare(text, true);
  if (!changed) co_return changed.error();
  Status permitted = judge_by(terms_);
  if (permitted && calls_.size() == max_open_calls)
    permitted = explained(unreadable("too many calls await their replies"));
  if (permitted && request_->may_generate) permitted = co_await open_call();
  if (!permitted) co_return permitted.error();
  ++unanswered_messages_;
  Messages messages;
  messages.push_back(*changed ? std::move(**changed) : std::move(*text));
  co_return messages;
}

net::Task<Result<Messages>> ModelCheck::receive(std::string message) {
  protocols::ReplyReader::Outcome outcome = co_await read_message(reader_, message);
  if (!calls_.empty()) {
    // With more than one message sent, an error need not be about the call.
    const bool was_refused = outcome.is_error && unanswered_messages_ == 1 && calls_.size() == 1 && !has_answer_;
    if (outcome.usage) calls_.front().note(*outcome.usage);
    if (outcome.usage && outcome.ends_call) last_reply_ = {std::move(outcome.id), outcome.usage->tokens()};
    if (was_refused) calls_.front().cancel();
    if (outcome.ends_call) calls_.front().finish();
    has_answer_ = !was_refused && !outcome.ends_call;
    if (!has_answer_) calls_.pop_front();
  }
  if (calls_.empty()) unanswered_messages_ = 0;
  Messages messages;
  for (protocols::ReplyReader::Event& event : outcome.before) messages.push_back(std::move(event.json));
  messages.push_back(outcome.json ? std::move(*outcome.json) : std::move(message));
  co_return messages;
}

}  // namespace

std::unique_ptr<ProtocolCheck> make_model_check(BindingRules rules, const http::RequestHead& request) {
  return std::make_unique<ModelCheck>(rules, request);
}

}  // namespace penstock::pipeline
