#pragma once

#include "proxy/audit/write/record.hpp"
#include "proxy/credentials/mint_event.hpp"

namespace penstock::server {

/// Borrows what the event borrows.
inline audit::Record record_of(const credentials::MintEvent& event) {
  audit::Record record;
  record.event = audit::Event::mint;
  record.action = event.kind == credentials::MintEvent::Kind::mint ? "create" : "revoke";
  record.tool = event.caller.tool;
  record.grant = event.caller.grant;
  record.labels = event.caller.labels;
  record.credential = event.credential;
  record.duration = event.took;
  if (event.failure) {
    record.reason = Reason::credential_unavailable;
    record.message = *event.failure;
  }
  return record;
}

}  // namespace penstock::server
