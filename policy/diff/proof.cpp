#include "policy/diff/proof.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "policy/diff/terms.hpp"
#include "policy/protocols/coverage.hpp"

namespace penstock::policy::diff {
namespace {

using Earlier = std::span<const Rule* const>;

/// Rules are compared pair by pair.
constexpr std::size_t max_rules = 2000;

bool is_covered(const Rule& inner, Earlier by) {
  return std::ranges::any_of(by, [&](const Rule* outer) { return covers_requests(*outer, inner); });
}

Rule scope_of(const Rule& rule) {
  return {.host = rule.host,
          .methods = rule.methods,
          .paths = rule.paths,
          .when = rule.when,
          .mode = rule.mode,
          .protocol = rule.protocol};
}

std::vector<Rule> one_for_each_path(const Rule& rule) {
  std::vector<Rule> parts(std::max<std::size_t>(rule.paths.size(), 1), scope_of(rule));
  for (std::size_t index = 0; index < rule.paths.size(); ++index) parts[index].paths = {rule.paths[index]};
  return parts;
}

/// Matches at least what both do. Each has one path at most.
Rule common_part(Rule part, const Rule& other) {
  if (part.methods.covers(other.methods)) part.methods = other.methods;
  if (!other.paths.empty() && (part.paths.empty() || part.paths.front().covers(other.paths.front())))
    part.paths = other.paths;
  if (!part.when) part.when = other.when;
  return part;
}

/// The rules of the layer that have the same protocol as this one.
Rules siblings_of(const Rule& rule, const Rules& among) {
  Rules siblings = among;
  std::erase_if(siblings, [&](const Rule* each) {
    return !each->protocol || each->protocol->key != rule.protocol->key || each->layer != rule.layer;
  });
  return siblings;
}

class Proof {
 public:
  Proof(const View& before, const View& after, Heirs& heirs) : before_(before), after_(after), heirs_(heirs) {}

  /// Empty if the rule stays within the old policy.
  std::string objection_to(const Rule& rule, Earlier earlier) const {
    for (const Rule& part : parts_within_the_ceiling(rule)) {
      // A ceiling's `addresses` count even where its rule matches nothing.
      const bool lends_addresses = rule.layer == Layer::ceiling && !rule.addresses.empty();
      if (!lends_addresses && (is_covered(part, earlier) || is_denied(part, after_))) continue;
      if (std::string why = objection_to_part(rule, part, earlier); !why.empty()) return why;
    }
    return {};
  }

 private:
  std::vector<Rule> parts_within_the_ceiling(const Rule& rule) const {
    if (!after_.ceiling) return one_for_each_path(rule);
    std::vector<Rule> parts;
    for (const Rule& part : one_for_each_path(rule)) {
      for (const Rule* bound : *after_.ceiling) {
        if (rule.is_opaque() && bound->has_http_keys()) continue;
        for (const Rule& piece : one_for_each_path(*bound)) {
          if (may_share_requests(part, piece)) parts.push_back(common_part(part, piece));
        }
      }
    }
    return parts;
  }

  static bool is_denied(const Rule& part, const View& view) {
    return std::ranges::any_of(view.deny, [&](const Rule* deny) { return covers_requests(*deny, part); });
  }

  std::string objection_to_part(const Rule& rule, const Rule& part, Earlier earlier) const {
    // Any request could be sent through a tunnel, unseen.
    const bool was_tunnelled = !rule.is_opaque() && is_covered(part, before_.tunnels) &&
                               !before_.tunnels.front()->protocol && !before_.side.tool.ceiling &&
                               before_.side.tool.enforce;
    const bool needs_no_look = rule.is_opaque() || was_tunnelled;
    for (const Rule* deny : before_.deny) {
      if (deny->layer != rule.layer && deny->layer == Layer::ceiling) continue;
      if (needs_no_look && deny->has_http_keys()) continue;
      for (const Rule& piece : one_for_each_path(*deny)) {
        if (may_share_requests(part, piece) && !is_denied(piece, after_) &&
            !is_denied(common_part(part, piece), after_)) {
          return fmt::format("it may allow requests that {} denied", mention(*deny));
        }
      }
    }
    if (std::string why = needs_no_look ? "" : objection_of_bindings(part); !why.empty()) return why;

    for (const Rule* old : needs_no_look ? before_.tunnels : before_.requests) {
      if (!may_share_requests(*old, part)) continue;
      const bool covers_it = covers_requests(*old, part);
      if (!covers_it &&
          std::ranges::all_of(one_for_each_path(*old), [&](const Rule& piece) { return is_covered(piece, earlier); }))
        continue;
      if (const std::vector<Easing> found = easings(before_.side, *old, after_.side, rule); !found.empty()) {
        return fmt::format("for requests that were those of {}, it {}", mention(*old), found.front().what);
      }
      note_heirs(*old, rule);
      if (covers_it) return {};
    }
    return rule.protocol ? fmt::format("no old rule had its `{}: {}`", rule.protocol->key, rule.protocol->settings)
                         : "no one old rule is sure to allow all that it does";
  }

  std::string objection_of_bindings(const Rule& part) const {
    for (const Rule* old : before_.binding) {
      if (!may_share_paths(*old, part)) continue;
      const auto asks = [&](const Rule* now) {
        const bool reaches_as_far = !now->protocol || (old->protocol && now->protocol->key == old->protocol->key &&
                                                       now->protocol->describe() == old->protocol->describe());
        const Rule when_and_where{.host = now->host, .methods = now->methods, .paths = now->paths, .when = now->when};
        return now->approval && reaches_as_far &&
               (covers_requests(when_and_where, *old) || covers_requests(when_and_where, part));
      };
      if (old->approval && may_share_requests(*old, part) && std::ranges::none_of(after_.binding, asks)) {
        return fmt::format("requests that needed approval by {} may pass without", mention(*old));
      }
      if (old->protocol && !is_still_checked(*old, part)) {
        return fmt::format("the check `{}: {}` of rule {} has changed", old->protocol->key, old->protocol->settings,
                           old->id);
      }
    }
    return {};
  }

  bool is_still_checked(const Rule& old, const Rule& part) const {
    const bool narrows = old.protocol->narrows_its_rule();
    const Rules was = siblings_of(old, before_.binding), is = siblings_of(old, after_.binding);
    // Among several git rules the most specific decides, so each must keep its repositories, and none may be added.
    const auto succeeds = [&](const Rule* now, const Rule* then) {
      const bool is_alone = was.size() == 1 && is.size() == 1;
      return protocol_stays_within(*now, *then) &&
             (!narrows || is_alone || now->protocol->describe() == then->protocol->describe());
    };
    const auto checks_as_much = [&](const Rule* now) {
      const Rule where{.host = old.host, .paths = now->paths};
      const auto is_kept = [&](const Limit& limit) {
        return !limit.is_for_models() || as_strict(limit, now->limits) != nullptr;
      };
      return succeeds(now, &old) && (covers_requests(where, old) || covers_requests(where, part)) &&
             (now->layer == old.layer || !narrows) && std::ranges::all_of(old.limits, is_kept);
    };
    const auto is_new = [&](const Rule* now) {
      return std::ranges::none_of(was, [&](const Rule* then) { return succeeds(now, then); });
    };
    return std::ranges::any_of(after_.binding, checks_as_much) && (!narrows || std::ranges::none_of(is, is_new));
  }

  void note_heirs(const Rule& old, const Rule& rule) const {
    for (const Limit& limit : old.limits) {
      if (as_strict(limit, after_.side.tool.limits) != nullptr) continue;
      heirs_[fmt::format("{} of rule {}", describe(limit), old.id)].insert(as_strict(limit, rule.limits)->key);
    }
  }

  const View& before_;
  const View& after_;
  Heirs& heirs_;
};

}  // namespace

std::vector<Doubt> find_doubts(const View& before, const View& after, Heirs& heirs) {
  const Proof proof(before, after, heirs);
  const bool is_too_large = before.all().size() + after.all().size() > 2 * max_rules;
  std::vector<Doubt> doubts;
  for (const Rules* rules : {&after.requests, &after.tunnels}) {
    for (std::size_t index = 0; index < rules->size(); ++index) {
      const Rule& rule = *(*rules)[index];
      if (is_too_large) return {{&rule, "its host has too many rules to compare"}};
      if (std::string why = proof.objection_to(rule, Earlier(*rules).first(index)); !why.empty())
        doubts.push_back({&rule, std::move(why)});
    }
  }
  return doubts;
}

}  // namespace penstock::policy::diff
