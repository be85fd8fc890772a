#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/decision.hpp"
#include "policy/redaction/findings.hpp"
#include "proxy/audit/id.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::pipeline {

class Transcript;

/// Gathers the record of one exchange, and writes it, masked, when destroyed. So an exchange is recorded exactly once
/// however it ends; one that was neither completed nor failed was cancelled. One that is allowed and lasts also gets
/// a `begin` record.
class Journal final : OpenExchanges::Entry {
 public:
  Journal(Services& services, const Client& client, audit::Event event);
  Journal(const Journal&) = delete;
  ~Journal() override;

  std::string_view id() const { return id_.text(); }
  /// The one that was in force when the exchange began. It stays until `dismiss`.
  const Snapshot& snapshot() const { return *snapshot_; }
  /// As the client wrote it.
  std::string_view path() const { return path_; }

  void note_request(const http::RequestHead& request);
  void note_socks() {
    record_.protocol = "socks5";
    method_ = "CONNECT";
  }
  void note_route(const Route& route);
  void note_destination(const Authority& authority, bool tls);
  void note_tunnel(const Authority& authority, policy::Mode mode);
  void note_tool(const policy::Tool& tool) { record_.tool = tool.name; }
  void note_grant(grants::GrantPtr grant) { grant_ = std::move(grant); }
  /// Null if the exchange has none.
  const grants::GrantPtr& grant() const { return grant_; }
  /// Its rule, or the rule that it lacked.
  void note_decision(const policy::Decision& decision);
  void note_credential(const policy::Credential& credential) { record_.credential = credential.name; }
  void note_address(const IpAddress& address) { address_ = address.to_string(); }
  void note_status(int status) { record_.status = status; }
  /// Adds a member to the record. `json` is printable ASCII, and its texts are masked already.
  void note_member(std::string_view name, std::string_view json);
  /// `where` must be a literal.
  void note_findings(const redaction::Findings& findings, std::string_view where);
  std::uint64_t& bytes_up() { return *record_.bytes_up; }
  std::uint64_t& bytes_down() { return *record_.bytes_down; }
  /// The client has been sent the head of a response, so it can no longer be sent a refusal.
  std::string_view tool() const { return record_.tool; }
  bool has_responded() const { return record_.status != 0; }

  /// After the decision, if there is one, and before the request is changed. Only the first call counts.
  void note_content(const http::RequestHead& request);
  /// Each gives the source to read in place of `body`, which at `detail: metadata` is `body` itself.
  http::Source& follow_request(const http::Head& head, http::Source& body);
  http::Source& follow_response(const http::Head& head, http::Source& body);

  void allow();
  /// With `audit.sync`, nothing may leave until this has put the `begin` record on disk.
  net::Task<Status> commit_begin();
  void complete() { ended_ = true; }
  /// The first failure counts.
  void fail(const Error& error);
  /// For a connection whose requests will have records of their own.
  void write_only_on_failure(bool only = true) { only_on_failure_ = only; }
  /// Writes no record, because others stand for this one.
  void dismiss() { snapshot_.reset(); }

 private:
  struct Finding {
    std::string detector;
    std::string_view where;
    std::string_view action;

    bool operator==(const Finding&) const = default;
  };

  void has_lasted() override;

  Services& services_;
  SnapshotPtr snapshot_;  // Null once dismissed. The record borrows from it.
  const Tenancy& tenancy_;
  grants::GrantPtr grant_;
  audit::Id id_ = audit::Id::generate();
  audit::Record record_;
  std::string method_;
  std::string host_;
  std::string path_;
  std::string address_;
  std::string message_;
  std::string suggestion_;
  std::string members_;
  std::vector<Finding> findings_;
  const policy::Rule* rule_ = nullptr;
  std::unique_ptr<Transcript> transcript_;
  bool begun_ = false;
  bool waived_ = false;
  bool ended_ = false;
  bool only_on_failure_ = false;
};

}  // namespace penstock::pipeline
