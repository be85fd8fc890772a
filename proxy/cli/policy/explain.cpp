#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/decide/binding.hpp"
#include "policy/lint/warnings.hpp"
#include "policy/load/load.hpp"
#include "policy/protocols/offline.hpp"
#include "proxy/audit/read/filter.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

struct Explanation {
  policy::Requester who;
  std::string method;
  policy::Url url;
  policy::Decision decision;

  std::string_view verdict() const { return decision.waived ? "would_deny" : policy::verdict_word(decision.allowed()); }
  const policy::Rule* rule() const { return decision.waived ? nullptr : decision.rule; }
  const std::optional<Error>& objection() const { return decision.waived ? decision.waived : decision.refusal; }
  /// For each key that binds the request, the first rule that has it.
  std::vector<std::pair<std::string_view, const policy::Rule*>> binding() const {
    if (!decision.allowed() || decision.rule->is_opaque() || method == "CONNECT") return {};
    const policy::Query query{url.authority.host, url.authority.port, url.tls, method, url.path};
    const policy::Bindings bindings = policy::bindings_for(who, query);
    std::vector<std::pair<std::string_view, const policy::Rule*>> first;
    for (const auto& [position, rules] : bindings.protocols) {
      const policy::ProtocolRule& protocol = *rules.front()->protocol;
      if (const policy::Rule* named = protocol.deciding(rules, query)) first.emplace_back(protocol.key, named);
    }
    if (!bindings.approval.empty()) first.emplace_back("approval", bindings.approval.front());
    return first;
  }
  const policy::Credential* credential() const {
    return decision.allowed() ? decision.rule->credential.get() : nullptr;
  }
};

void print_text(const Explanation& explanation) {
  const auto row = [](std::string_view label, std::string_view value) { fmt::print("  {:<12}{}\n", label, value); };
  const policy::Decision& decision = explanation.decision;
  const Colour colour = decision.waived ? Colour::yellow : decision.allowed() ? Colour::green : Colour::red;
  fmt::print("{} {} {}\n", paint(stdout, colour, explanation.verdict()), explanation.method,
             printable(explanation.url.to_string()));
  row("tool", explanation.who.tool.name);
  if (decision.waived) row("passes", "because the tool has `enforce: false`; no credential is added");
  if (const policy::Rule* rule = explanation.rule()) {
    row("rule", fmt::format("{} at {}", rule->id, rule->location.to_string()));
    row("matches", rule->describe() + (rule->preset.empty() ? "" : fmt::format(" (preset {})", rule->preset)));
    if (rule->is_opaque() && !rule->protocol)
      row("mode", fmt::format("{} (a tunnel: methods and paths are not seen)", name_of(rule->mode)));
  }
  if (const auto* credential = explanation.credential()) row("credential", credential->name);
  for (const auto& [key, rule] : explanation.binding()) {
    row(key, (key == "approval" ? "needed, by rule " : "the operation must also pass rule ") + rule->id);
  }
  if (const auto& objection = explanation.objection()) {
    row("reason", code_of(objection->reason));
    row("message", objection->message);
  }
  if (!decision.suggestion.empty()) row("to allow", "- " + decision.suggestion);
}

void print_as_json(const Explanation& explanation) {
  const policy::Decision& decision = explanation.decision;
  boost::json::object json({{"decision", explanation.verdict()},
                            {"tool", explanation.who.tool.name},
                            {"method", explanation.method},
                            {"url", explanation.url.to_string()}});
  if (const policy::Rule* rule = explanation.rule()) {
    json["rule"] = rule->id;
    json = with_location(json, rule->location);
    if (!rule->preset.empty()) json["preset"] = rule->preset;
    if (rule->is_opaque()) json["mode"] = name_of(rule->mode);
  }
  if (const auto* credential = explanation.credential()) json["credential"] = credential->name;
  for (const auto& [key, rule] : explanation.binding()) json[key] = rule->id;
  if (const auto& objection = explanation.objection())
    json.insert({{"reason", code_of(objection->reason)}, {"message", objection->message}});
  if (!decision.suggestion.empty()) json["suggestion"] = decision.suggestion;
  print_json(json);
}

}  // namespace

Exit explain(const Options& options) {
  if (!is_token(options.method))
    return fail("the method comes first, as in `penstock explain GET https://example.com/`");
  const auto url = policy::Url::parse(options.url);
  if (!url) return fail(url.error().message);
  const WallTime now = system_clock().wall_time();
  const Result<WallTime> time = options.at ? reports::parse_moment(*options.at, now) : now;
  if (!time) return fail(time.error().message);
  const auto policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  for (const std::string& line : policy::describe_broken_includes(*policy)) warn(line);
  const auto tool = policy->choose_tool(options.tool);
  if (!tool) return fail(tool.error().message);

  const std::string method(url->judged_method(upper_case(options.method)));
  const policy::Requester who(**tool, nullptr, *time);
  const Explanation explanation{who, method, *url, policy::decide_offline(who, {method, *url})};
  (options.json ? print_as_json : print_text)(explanation);
  return explanation.decision.allowed() ? Exit::yes : Exit::no;
}

}  // namespace penstock::cli
