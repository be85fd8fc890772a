#include "proxy/protocols/model/call.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/protocols/unreadable.hpp"
#include "proxy/pipeline/request_context.hpp"

namespace penstock::pipeline {
namespace {

// For a call that sets no bound on its output. It takes as much of this as there is room for.
constexpr std::uint64_t usual_max_output = 32768;

}  // namespace

ModelCall::ModelCall(const CheckSetting& setting, BindingRules rules, const protocols::ModelRequest& request)
    : context_(setting.context),
      allowance_(context_.services.limiter, context_.counted()),
      price_(policy::price_of(context_.policy().prices, request.model)),
      usage_{.model = request.model.substr(0, protocols::max_name_size)} {
  allowance_.add(context_.limits(), false);
  allowance_.add(setting.rule.limits, true);
  for (const policy::Rule* rule : rules) allowance_.add(rule->limits, true);
}

limits::Allowance::Cost ModelCall::cost_of(const Usage& usage) const {
  return {usage.tokens(), price_ != nullptr ? price_->cost_of(usage) : 0};
}

net::Task<Status> ModelCall::reserve(const protocols::ModelRequest& request, protocols::ModelEndpoint::Work work,
                                     std::uint64_t kept_input) {
  if (allowance_.has_spend()) {
    const auto has_no_price = [&](const std::string& model) {
      return policy::price_of(context_.policy().prices, model) == nullptr;
    };
    const auto unpriced = std::ranges::find_if(request.models, has_no_price);
    if (price_ == nullptr || unpriced != request.models.end()) {
      co_return protocols::unreadable(
          fmt::format("the model {} has no price, so `spend` cannot count it; add it to `prices`",
                      protocols::quote(price_ == nullptr ? request.model : *unpriced)));
    }
  }
  const bool generates = work == protocols::ModelEndpoint::Work::generation;
  const Usage least{.input = request.estimated_input, .output = generates ? request.max_output.value_or(1) : 0};
  const Usage most{.input = request.estimated_input + kept_input,
                   .output = generates ? request.max_output.value_or(usual_max_output) : 0};
  Status reserved = co_await allowance_.reserve(cost_of(least), cost_of(most));
  is_open_ = reserved.has_value();
  co_return reserved;
}

void ModelCall::note(const Usage& reported) {
  has_usage_ = true;
  if (!reported.model.empty()) usage_.model = reported.model;
  for (const auto count : {&Usage::input, &Usage::output, &Usage::cache_read, &Usage::cache_write}) {
    usage_.*count = std::max(usage_.*count, reported.*count);
  }
  // An early event may count input that a later one shows to have come from the cache.
  if (reported.input > 0) usage_.input = reported.input;
}

void ModelCall::cancel() {
  if (std::exchange(is_open_, false)) allowance_.settle({});
}

void ModelCall::close(bool is_complete) {
  if (!std::exchange(is_open_, false)) return;
  // A fallback may have answered.
  if (const policy::Price* price = policy::price_of(context_.policy().prices, usage_.model);
      price != nullptr && (price_ == nullptr || price->output > price_->output)) {
    price_ = price;
  }
  const limits::Allowance::Cost used = cost_of(usage_);
  is_complete ? allowance_.settle(used) : allowance_.settle_at_least(used);
  if (price_ != nullptr) usage_.cost = used.spend;
  usage_.is_incomplete = !is_complete;
  context_.record.note_usage(usage_);
}

}  // namespace penstock::pipeline
