#include "policy/loader/sections.hpp"
#include "policy/loader/values.hpp"

namespace penstock::policy::loader {
namespace {

void check_detail(const Fields& fields) {
  if (const Node* detail = fields.find("detail")) read_choice(*detail, "audit detail", {"metadata"});
}

}  // namespace

Audit read_audit(const Node& node, const Context& context) {
  const Fields fields(node, "audit", {"path", "detail"});
  check_detail(fields);
  Audit audit;
  if (const Node* path = fields.find("path"); path != nullptr && path->text != "-") {
    audit.path = read_file_path(*path, context);
  }
  return audit;
}

void check_rule_audit(const Node& node) { check_detail(Fields(node, "rule's audit", {"detail"})); }

}  // namespace penstock::policy::loader
