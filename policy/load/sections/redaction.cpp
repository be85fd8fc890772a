#include <algorithm>

#include <fmt/format.h>

#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/detectors/catalogue.hpp"
#include "policy/redaction/findings.hpp"

namespace penstock::policy::loader {
namespace {

using redaction::DetectorChoice;

void read_detectors(const Node& node, DetectorChoice& choice) {
  if (node.is_null()) fail(node.position, "'detectors' has no value", "write [credentials], or [] for none");
  choice.credentials = false;
  for (const Node* group : read_list(node)) {
    (read_choice(*group, "group of detectors", {"credentials", "pii"}) == 0 ? choice.credentials : choice.pii) = true;
  }
}

redaction::Pattern read_pattern(const Node::Entry& entry) {
  const std::string_view name = read_name(*entry.key);
  if (name == redaction::known_secret_detector || name == redaction::project_secret_detector ||
      name == redaction::restored_value_detector ||
      std::ranges::count(redaction::detector_catalogue(), name, &redaction::Detector::name) != 0) {
    fail(entry.key->position, mention(name) + " is the name of a built-in detector", "choose another name");
  }
  const std::string_view expression = read_text(*entry.value, "a regular expression");
  if (const Status valid = redaction::check_pattern(expression); !valid) {
    fail(entry.value->position, valid.error().message,
         "write an RE2 expression in single quotes, as in 'ACME-[0-9]{8}'");
  }
  return {std::string(name), std::string(expression)};
}

DetectorChoice read_choice_of_detectors(const Fields& fields) {
  DetectorChoice choice;
  if (const Node* detectors = fields.find("detectors")) read_detectors(*detectors, choice);
  if (const Node* patterns = fields.find("patterns")) {
    for (const Node::Entry& entry : read_named(*patterns, "patterns")) {
      if (choice.patterns.size() == DetectorChoice::max_patterns) {
        fail(entry.key->position, fmt::format("there are more than {} patterns", DetectorChoice::max_patterns),
             "join some with |");
      }
      choice.patterns.push_back(read_pattern(entry));
    }
  }
  return choice;
}

}  // namespace

Redaction read_redaction(const Node& node, const Context& context) {
  const Fields fields(node, "redaction", {"requests", "detectors", "patterns", "values"});
  Redaction redaction;
  if (const Node* requests = fields.find("requests")) redaction.requests = read_action(*requests);
  redaction.detectors = std::make_shared<const DetectorChoice>(read_choice_of_detectors(fields));
  if (const Node* values = fields.find("values")) {
    for (const Node* value : read_list(*values)) redaction.values.push_back(read_secret_ref(*value, "secret", context));
  }
  return redaction;
}

redaction::Action read_rule_redaction(const Node& node) {
  return read_action(Fields(node, "rule's redaction", {"requests"}).need("requests", "block"));
}

}  // namespace penstock::policy::loader
