#pragma once

#include <memory>

#include "proxy/pipeline/journal.hpp"

namespace penstock::pipeline {

/// The credential of one exchange that the policy has allowed. Borrows everything.
class CredentialStep {
 public:
  /// `credential` is null if the rule has none.
  CredentialStep(credentials::Store& store, const policy::Credential* credential, const policy::Tool& tool,
                 Journal& journal)
      : store_(store), credential_(credential), tool_(tool), journal_(journal) {}

  /// Only if there is a credential. The scanner knows the secret by the time this ends.
  net::Task<Status> obtain();
  /// Only after `obtain` has succeeded.
  const credentials::Injection& injection() const { return *injection_; }
  /// Call it before the client hears the status, so that its retry finds a refused token gone.
  void note_status(int status);

 private:
  credentials::Caller caller() const;

  credentials::Store& store_;
  const policy::Credential* credential_;
  const policy::Tool& tool_;
  Journal& journal_;
  std::shared_ptr<const credentials::Injection> injection_;
};

}  // namespace penstock::pipeline
