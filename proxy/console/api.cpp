#include "proxy/console/api.hpp"

#include <algorithm>

#include "policy/base/encoding.hpp"
#include "proxy/admin/service/terms.hpp"

namespace penstock::console {
namespace {

using server::Call;
using server::not_found;
using server::Reply;
using server::Terms;
using Kind = boost::json::kind;

constexpr std::size_t max_records = 1000;
constexpr std::size_t max_refusals = 100;

Reply state(const ApiParts& parts) {
  Source::State state;
  for (const SourcePtr& source : parts.sources.all()) source->describe(state, parts.chooser);
  const auto by = [](std::string_view time) {
    return [time](const boost::json::value& each) {
      return std::pair(string_member(each.get_object(), time), string_member(each.get_object(), "id"));
    };
  };
  std::ranges::sort(state.waiting, {}, by("created_at"));
  std::ranges::sort(state.refusals, std::greater(), by("last"));
  state.refusals.resize(std::min(state.refusals.size(), max_refusals));
  return server::json_reply(200, {{"sources", std::move(state.sources)},
                                  {"replicas", std::move(state.replicas)},
                                  {"sandboxes", std::move(state.sandboxes)},
                                  {"waiting", std::move(state.waiting)},
                                  {"refusals", std::move(state.refusals)}});
}

Reply records(const ApiParts& parts, const Call& call) {
  const Result<Terms> terms = Terms::parse(call.body,
                                           {{"source"},
                                            {"after", Kind::int64},
                                            {"before", Kind::int64},
                                            {"limit", Kind::int64},
                                            {"search"},
                                            {"host"},
                                            {"decision"},
                                            {"method"},
                                            {"tool"},
                                            {"grant"},
                                            {"replica"}},
                                           R"({"source": "serve"})");
  if (!terms) return server::error_reply(terms.error(), parts.secrets);
  for (const SourcePtr& source : parts.sources.all()) {
    if (source->id() != terms->text("source")) continue;
    const RecordFilter filter{terms->text("search"), terms->text("host"), terms->text("decision"),
                              terms->text("method"), terms->text("tool"), terms->text("grant"),
                              terms->text("replica")};
    return {200, source->records(filter, terms->count("after").value_or(0), terms->count("before"),
                                 std::clamp<std::size_t>(terms->count("limit").value_or(max_records), 1, max_records))};
  }
  return server::error_reply(not_found("that log is no longer followed"), parts.secrets);
}

/// A call of a proxy's admin API, or the like call of each of its replicas.
struct Errand {
  Errand(SourcePtr to, std::string_view method, std::string path, std::string body = {})
      : source(std::move(to)), requests{{method, std::move(path), std::move(body)}} {}
  Errand(SourcePtr to, std::vector<ProxyLink::Request> each) : source(std::move(to)), requests(std::move(each)) {}

  SourcePtr source;
  std::vector<ProxyLink::Request> requests;
};

Result<Errand> for_waiting(const ApiParts& parts, std::string_view method, std::string_view id,
                           const std::string& body) {
  const auto has_id = [&](const boost::json::value& held) { return string_member(held.get_object(), "id") == id; };
  for (const SourcePtr& source : parts.sources.all()) {
    if (source->link() == nullptr || std::ranges::none_of(source->link()->waiting, has_id)) continue;
    return Errand{source, method, "/v1/approvals/" + percent_encode(id), body};
  }
  return not_found("that request no longer waits");
}

Result<std::pair<SourcePtr, Source::Owner>> find_sandbox(const ApiParts& parts, const Result<Terms>& terms) {
  if (!terms) return terms.error();
  for (const SourcePtr& source : parts.sources.all()) {
    const std::optional<Source::Owner> owner = source->owner_of(terms->text("sandbox"));
    if (owner && source->link() != nullptr) return std::pair(source, *owner);
  }
  return not_found("that sandbox has ended");
}

Result<Errand> show(const ApiParts& parts, const Call& call) { return for_waiting(parts, "GET", call.id, ""); }

Result<Errand> answer(const ApiParts& parts, const Call& call) {
  const Result<Terms> terms = Terms::parse(call.body, {{"id"}, {"decision"}, {"message"}, {"rule"}, {"scope"}},
                                           R"({"id": "...", "decision": "deny"})");
  if (!terms) return terms.error();
  boost::json::object body{{"name", "console"}};
  for (const std::string_view key : {"decision", "message", "rule", "scope"}) {
    if (terms->has(key)) body[key] = terms->text(key);
  }
  return for_waiting(parts, "POST", terms->text("id"), to_json(body));
}

Result<Errand> allow(const ApiParts& parts, const Call& call) {
  const Result<Terms> terms = Terms::parse(call.body, {{"sandbox"}, {"tool"}, {"rule"}, {"save", Kind::bool_}},
                                           R"({"sandbox": "...", "rule": "GET example.com"})");
  const auto found = find_sandbox(parts, terms);
  if (!found) return found.error();
  const auto& [source, owner] = *found;
  boost::json::object body{{"rule", terms->text("rule")},
                           {"save", terms->flag("save")},
                           {"tool", terms->has("tool") ? terms->text("tool") : owner.tool}};
  if (!owner.grant.empty()) body["grant"] = owner.grant;
  Errand errand{source, "POST", "/v1/rules", to_json(body)};
  // The sandbox's next request may reach any replica.
  for (const std::string& instance : source->link()->others()) {
    errand.requests.push_back({"POST", "/v1/rules", to_json(body), instance});
  }
  return errand;
}

Result<Errand> remove(const ApiParts& parts, const Call& call) {
  const Result<Terms> terms = Terms::parse(call.body, {{"sandbox"}, {"id"}}, R"({"sandbox": "...", "id": "1"})");
  const auto found = find_sandbox(parts, terms);
  if (!found) return found.error();
  std::vector<ProxyLink::Request> removals = found->first->link()->removals_of(terms->text("id"));
  if (removals.empty()) return not_found("no added rule has this id");
  return Errand{found->first, std::move(removals)};
}

Result<Errand> cut(const ApiParts& parts, const Call& call) {
  const auto found = find_sandbox(parts, Terms::parse(call.body, {{"sandbox"}}, R"({"sandbox": "..."})"));
  if (!found) return found.error();
  if (found->second.grant.empty()) return server::bad_terms("only a run or a grant can be cut");
  return Errand{found->first, "DELETE", "/v1/grants/" + percent_encode(found->second.grant)};
}

net::Task<Reply> carry_out(Result<Errand> errand, const redaction::KnownSecrets& secrets) {
  if (!errand) co_return server::error_reply(errand.error(), secrets);
  const ProxyLink& link = *errand->source->link();
  std::string first_reply;
  std::optional<Error> failure;
  // One at a time, since replicas may save to one file.
  for (const ProxyLink::Request& request : errand->requests) {
    const Result<std::string> reply = co_await link.call(request);
    if (reply && first_reply.empty()) first_reply = *reply;
    if (reply || failure) continue;
    const std::string where = errand->requests.size() > 1 ? "on replica " + link.name_of(request.instance) + ": " : "";
    // The page takes a 401 to be about its own token.
    failure = Error{Reason::bad_request, where + reply.error().message, reply.error().status == 404 ? 404 : 400};
  }
  if (failure) co_return server::error_reply(*failure, secrets);
  co_await errand->source->refresh_after_change();
  co_return Reply{200, first_reply.empty() ? "{}" : first_reply};
}

}  // namespace

std::vector<server::Route> api_routes(const ApiParts& parts) {
  const auto errand = [parts](Result<Errand> (*prepare)(const ApiParts&, const Call&)) {
    return [parts, prepare](const Call& call) { return carry_out(prepare(parts, call), parts.secrets); };
  };
  return {{"GET", "/api/state", [parts](const Call& /*call*/) { return state(parts); }},
          {"POST", "/api/records", [parts](const Call& call) { return records(parts, call); }},
          {"GET", "/api/waiting/{id}", {}, errand(show)},
          {"POST", "/api/answer", {}, errand(answer)},
          {"POST", "/api/allow", {}, errand(allow)},
          {"POST", "/api/remove", {}, errand(remove)},
          {"POST", "/api/cut", {}, errand(cut)}};
}

}  // namespace penstock::console
