#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/decision.hpp"
#include "policy/redaction/findings.hpp"
#include "proxy/audit/id.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::pipeline {

/// Gathers the record of one exchange, and writes it, masked, when destroyed. So an exchange is recorded exactly once
/// however it ends; one that was neither completed nor failed was cancelled.
class Journal {
 public:
  Journal(Services& services, const Client& client, audit::Event event);
  Journal(const Journal&) = delete;
  ~Journal();

  std::string_view id() const { return id_.text(); }

  void note_request(const http::RequestHead& request);
  void note_socks() {
    record_.protocol = "socks5";
    method_ = "CONNECT";
  }
  void note_route(const Route& route);
  void note_destination(const Authority& authority, bool tls);
  void note_tunnel(const Authority& authority, policy::Mode mode);
  void note_tool(const policy::Tool& tool) { record_.tool = tool.name; }
  /// Its rule, or the rule that it lacked.
  void note_decision(const policy::Decision& decision);
  void note_credential(const policy::Credential& credential) { record_.credential = credential.name; }
  void note_address(const IpAddress& address) { address_ = address.to_string(); }
  void note_status(int status) { record_.status = status; }
  /// `where` must be a literal.
  void note_findings(const redaction::Findings& findings, std::string_view where);
  std::uint64_t& bytes_up() { return *record_.bytes_up; }
  std::uint64_t& bytes_down() { return *record_.bytes_down; }
  /// The client has been sent the head of a response, so it can no longer be sent a refusal.
  bool has_responded() const { return record_.status != 0; }

  void allow() { record_.decision = audit::Decision::allow; }
  void complete() { ended_ = true; }
  /// The first failure counts.
  void fail(const Error& error);
  /// For a connection whose requests will have records of their own.
  void write_only_on_failure(bool only = true) { only_on_failure_ = only; }
  /// Writes no record, because others stand for this one.
  void dismiss() { dismissed_ = true; }

 private:
  struct Finding {
    std::string detector;
    std::string_view where;
    std::string_view action;

    bool operator==(const Finding&) const = default;
  };

  Services& services_;
  audit::Id id_ = audit::Id::generate();
  Instant started_;
  audit::Record record_;
  std::string method_;
  std::string host_;
  std::string path_;
  std::string address_;
  std::string message_;
  std::string suggestion_;
  std::vector<Finding> findings_;
  bool ended_ = false;
  bool only_on_failure_ = false;
  bool dismissed_ = false;
};

}  // namespace penstock::pipeline
