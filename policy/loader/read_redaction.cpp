#include "policy/loader/sections.hpp"
#include "policy/loader/values.hpp"

namespace penstock::policy::loader {

Redaction read_redaction(const Node& node, const Context& context) {
  const Fields fields(node, "redaction", {"requests", "values"});
  Redaction redaction;
  if (const Node* requests = fields.find("requests")) redaction.requests = read_action(*requests);
  if (const Node* values = fields.find("values")) {
    for (const Node* value : read_list(*values)) redaction.values.push_back(read_secret_ref(*value, "secret", context));
  }
  return redaction;
}

redaction::Action read_rule_redaction(const Node& node) {
  return read_action(Fields(node, "rule's redaction", {"requests"}).need("requests", "block"));
}

}  // namespace penstock::policy::loader
