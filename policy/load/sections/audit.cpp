#include "policy/load/sections/sections.hpp"
#include "policy/load/values.hpp"

namespace penstock::policy::loader {
namespace {

std::optional<AuditDetail> read_detail(const Fields& fields) {
  const Node* detail = fields.find("detail");
  if (detail == nullptr) return std::nullopt;
  return static_cast<AuditDetail>(read_choice(*detail, "audit detail", {"metadata", "headers", "bodies"}));
}

}  // namespace

Audit read_audit(const Node& node, const Context& context) {
  const Fields fields(node, "audit", {"path", "detail", "max_body", "sync", "key", "max_size", "keep"});
  Audit audit;
  audit.detail = read_detail(fields).value_or(audit.detail);
  if (const Node* path = fields.find("path"); path != nullptr && path->text != "-") {
    audit.path = read_file_path(*path, context);
  }
  if (const Node* max_body = fields.find("max_body")) {
    audit.max_body = read_size(*max_body);
    if (audit.max_body > Audit::largest_max_body) fail(max_body->position, "this is too much", "write 1MiB or less");
  }
  if (const Node* sync = fields.find("sync")) audit.sync = read_bool(*sync);
  if (const Node* key = fields.find("key")) audit.key = read_secret_ref(*key, "audit key", context);
  if (const Node* max_size = fields.find("max_size")) {
    audit.max_size = read_size(*max_size);
    // Most likely a unit is missing.
    if (*audit.max_size < 1000) fail(max_size->position, "this is too little", "write 1kB or more, as in 100MiB");
  } else {
    fields.forbid({"keep"}, "has no meaning without rotation", "add 'max_size', or remove it");
  }
  if (const Node* keep = fields.find("keep")) audit.keep = read_count(*keep, "a number of files", 100'000);
  return audit;
}

std::optional<AuditDetail> read_rule_audit(const Node& node) {
  return read_detail(Fields(node, "rule's audit", {"detail"}));
}

}  // namespace penstock::policy::loader
