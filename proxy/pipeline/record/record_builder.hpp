#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policy/decide/decision.hpp"
#include "policy/redaction/findings.hpp"
#include "proxy/audit/write/spool.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/arrival.hpp"
#include "proxy/pipeline/services.hpp"

namespace penstock::pipeline {

class Transcript;

struct RequestContext;

/// Gathers the audit record of one exchange, and writes it, masked, when it is destroyed. So each exchange has exactly
/// one record however it ends. One that is allowed and lasts a second also gets a `begin` record.
/// The phases only write to it. What they need to read is in the RequestContext.
class RecordBuilder final : OpenExchanges::Entry {
 public:
  RecordBuilder(RequestContext& context, audit::Event event);
  RecordBuilder(const RecordBuilder&) = delete;
  ~RecordBuilder() override;

  /// Also sets the context's path.
  void note_request(const http::RequestHead& request);
  void note_socks() {
    record_.protocol = "socks5";
    method_ = "CONNECT";
  }
  void note_route(const Route& route);
  void note_destination(const Authority& authority, bool tls);
  void note_tunnel(const Authority& authority, policy::Mode mode);
  /// Records the rule that matched, or what rule would have allowed the request.
  void note_decision(const policy::Decision& decision);
  /// The same for a question. Until the next decision, a client that gives up is recorded as refused.
  void refuse_if_abandoned(const policy::Decision& decision);
  /// `json` is an object.
  void note_decider(std::string_view json) { decided_by_ = json; }
  void note_credential(const policy::Credential& credential) { record_.credential = credential.name; }
  void note_address(const IpAddress& address) { address_ = address.to_string(); }
  /// Adds to what was noted before.
  void note_usage(const Usage& usage) { (usage_ ? *usage_ : usage_.emplace()) += usage; }
  /// Adds a member to the record. `json` is printable ASCII, and its texts are masked already.
  void note_member(std::string_view name, std::string_view json);
  /// `where` must be a literal.
  void note_findings(const redaction::Findings& findings, std::string_view where);

  /// Copies the headers into the record. Call it after the decision, if there is one, and before the request is
  /// modified.
  void note_content(const http::RequestHead& request);
  /// Each gives the source to read in place of `body`, which at `detail: metadata` is `body` itself.
  http::Source& follow_request(const http::Head& head, http::Source& body);
  http::Source& follow_response(const http::Head& head, http::Source& body);

  std::size_t footprint() const;

  void allow();
  /// Nothing may leave until this has put a `begin` record where it outlives the process, or with `audit.sync`, the
  /// machine.
  net::Task<Status> commit_begin();
  /// Whether that was put off until the upstream has been dialled, and must now be called again.
  bool owes_begin() const { return owes_begin_; }
  void complete() { ended_ = true; }
  /// Records why the exchange failed. Later calls do nothing.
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

  void has_lasted() override;
  /// Calls `use` with the `begin` record.
  void with_begin(const auto& use) const;
  /// Fills in the record's client, tool, grant and policy.
  void identify(audit::Record& record) const;

  RequestContext& context_;
  audit::Record record_;
  std::string method_;
  std::string host_;
  std::string address_;
  std::string message_;
  std::string suggestion_;
  std::string members_;
  std::string decided_by_;
  std::unique_ptr<Error> if_abandoned_;
  std::vector<Finding> findings_;
  std::optional<Usage> usage_;
  const policy::Rule* rule_ = nullptr;
  std::unique_ptr<Transcript> transcript_;
  audit::Cell spooled_ = audit::Cell::none;
  bool dismissed_ = false;
  bool begun_ = false;
  bool owes_begin_ = false;
  bool waived_ = false;
  bool ended_ = false;
  bool only_on_failure_ = false;
};

}  // namespace penstock::pipeline
