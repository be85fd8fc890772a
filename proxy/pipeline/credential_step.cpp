#include "proxy/pipeline/credential_step.hpp"

namespace penstock::pipeline {

credentials::Caller CredentialStep::caller() const {
  const grants::GrantPtr& grant = journal_.grant();
  if (!grant) return {tool_.name};
  return {tool_.name, grant->id, grant->labels};
}

net::Task<Status> CredentialStep::obtain() {
  Result<std::shared_ptr<const credentials::Injection>> found;
  if (credential_->minted) {
    const credentials::Caller asking = caller();
    found = co_await store_.token_for(*credential_, asking);
  } else {
    found = store_.injection_for(*credential_);
  }
  if (!found) co_return found.error();
  injection_ = std::move(*found);
  journal_.note_credential(*credential_);
  co_return Status();
}

void CredentialStep::note_status(int status) {
  if (status == 401 && injection_) store_.note_refused(*credential_, caller(), *injection_);
}

}  // namespace penstock::pipeline
