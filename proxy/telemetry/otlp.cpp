#include "proxy/telemetry/otlp.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "policy/base/encoding.hpp"
#include "policy/base/formats.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/read/entry.hpp"

namespace penstock::telemetry {
namespace {

using reports::Entry;

/// Appends a list of OTLP's KeyValue. It writes text, since a tree for each of a busy proxy's records costs too much.
class Attributes {
 public:
  explicit Attributes(std::string& out) : out_(out) { out_ += R"("attributes":[)"; }
  Attributes(const Attributes&) = delete;
  ~Attributes() { out_ += ']'; }

  /// An empty one is left out.
  void text(std::string_view key, std::string_view value) {
    if (value.empty()) return;
    open(key, "stringValue");
    append_json_string(out_, value);
    out_ += "}}";
  }
  void integer(std::string_view key, std::optional<std::int64_t> value) {
    if (!value) return;
    open(key, "intValue");
    out_.append("\"").append(std::to_string(*value)).append("\"}}");
  }
  void real(std::string_view key, const boost::json::value* value) {
    if (value == nullptr || !value->is_number()) return;
    open(key, "doubleValue");
    out_.append(boost::json::serialize(*value)).append("}}");
  }

 private:
  void open(std::string_view key, std::string_view type) {
    out_ += out_.back() == '[' ? R"({"key":)" : R"(,{"key":)";
    append_json_string(out_, key);
    out_.append(R"(,"value":{")").append(type).append("\":");
  }

  std::string& out_;
};

constexpr std::pair<std::string_view, std::string_view> renamed_texts[] = {{"host", "server.address"},
                                                                           {"address", "network.peer.address"},
                                                                           {"path", "url.path"},
                                                                           {"query", "url.query"},
                                                                           {"reason", "error.type"},
                                                                           {"id", "penstock.id"},
                                                                           {"action", "penstock.action"},
                                                                           {"tool", "penstock.tool"},
                                                                           {"program", "penstock.program"},
                                                                           {"grant", "penstock.grant"},
                                                                           {"decision", "penstock.decision"},
                                                                           {"rule", "penstock.rule"},
                                                                           {"credential", "penstock.credential"},
                                                                           {"policy", "penstock.policy"}};

constexpr std::array<std::string_view, 9> known_methods{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS",
                                                        "PATCH",   "POST",   "PUT", "TRACE"};

void add_client(Attributes& attributes, const Entry& entry) {
  const std::string_view client = entry.text("client");
  const std::string_view address = reports::without_port(client);
  attributes.text("client.address", address);
  if (address.size() == client.size()) return;
  if (const auto port = parse_unsigned(client.substr(client.rfind(':') + 1))) {
    attributes.integer("client.port", static_cast<std::int64_t>(*port));
  }
}

void add_http(Attributes& attributes, const Entry& entry) {
  const bool is_known = entry.method.empty() || std::ranges::find(known_methods, entry.method) != known_methods.end();
  attributes.text("http.request.method", is_known ? entry.method : "_OTHER");
  if (!is_known) attributes.text("http.request.method_original", entry.method);
  attributes.text("url.scheme", entry.scheme);
  attributes.integer("http.response.status_code", integer_member(*entry.members, "status"));
  if (const std::string_view version = entry.text("protocol"); version == "h2" || version.starts_with("http/")) {
    attributes.text("network.protocol.name", "http");
    attributes.text("network.protocol.version", version == "h2" ? "2" : version.substr(version.find('/') + 1));
  }
}

void add_gen_ai(Attributes& attributes, const Entry& entry) {
  if (const boost::json::object* operation = object_member(*entry.members, "operation")) {
    attributes.text("gen_ai.request.model", string_member(*operation, "model").value_or(""));
  }
  const boost::json::object* usage = object_member(*entry.members, "usage");
  if (usage == nullptr) return;
  const auto tokens = [&](std::string_view name) {
    constexpr std::int64_t most = INT64_MAX / 3;
    return std::clamp<std::int64_t>(integer_member(*usage, name).value_or(0), 0, most);
  };
  const std::int64_t read = tokens("cache_read_tokens"), written = tokens("cache_write_tokens");
  attributes.text("gen_ai.response.model", string_member(*usage, "model").value_or(""));
  // A record's counts do not overlap, but OpenTelemetry's input includes the cache's.
  attributes.integer("gen_ai.usage.input_tokens", tokens("input_tokens") + read + written);
  attributes.integer("gen_ai.usage.output_tokens", tokens("output_tokens"));
  attributes.integer("gen_ai.usage.cache_read.input_tokens", read);
  attributes.integer("gen_ai.usage.cache_creation.input_tokens", written);
  attributes.real("penstock.cost", usage->if_contains("cost"));
}

void append_attributes(std::string& out, const Entry& entry) {
  Attributes attributes(out);
  const boost::json::object& members = *entry.members;
  for (const auto& [member, key] : renamed_texts) attributes.text(key, entry.text(member));
  attributes.integer("server.port", integer_member(members, "port"));
  add_client(attributes, entry);
  if (entry.event != "tunnel" && entry.scheme != "tcp" && entry.scheme != "tls") add_http(attributes, entry);
  const bool is_request = entry.event == "request";
  attributes.integer(is_request ? "http.request.body.size" : "penstock.bytes_up", integer_member(members, "bytes_up"));
  attributes.integer(is_request ? "http.response.body.size" : "penstock.bytes_down",
                     integer_member(members, "bytes_down"));
  attributes.real("penstock.duration_ms", members.if_contains("duration_ms"));
  attributes.integer("penstock.count", integer_member(members, "count"));
  add_gen_ai(attributes, entry);
  if (const boost::json::object* labels = object_member(members, "labels")) {
    for (const auto& label : *labels) {
      attributes.text(std::string("penstock.label.").append(label.key()), entry.label(label.key()).value_or(""));
    }
  }
}

void append_record(std::string& out, const Entry& entry) {
  const bool is_warning = !entry.reason.empty() || entry.event == "lost" || entry.event == "unclean_stop" ||
                          entry.members->contains("findings");
  out += is_warning ? R"("severityNumber":13,"severityText":"WARN",)" : R"("severityNumber":9,"severityText":"INFO",)";
  if (const std::optional<WallTime> time = parse_iso_time(entry.time)) {
    const std::string nanos = std::to_string(std::chrono::nanoseconds(time->time_since_epoch()).count());
    out.append(R"("timeUnixNano":")").append(nanos).append(R"(","observedTimeUnixNano":")").append(nanos).append("\",");
  }
  append_json_string(out.append(R"("eventName":)"), std::string("penstock.").append(entry.event));
  out += ',';
  append_attributes(out, entry);
  out += ',';
}

}  // namespace

std::string encode_logs(std::span<const std::string> lines, const Resource& resource) {
  std::string out = R"({"resourceLogs":[{"resource":{)";
  {
    Attributes attributes(out);
    attributes.text("service.name", "penstock");
    attributes.text("service.version", resource.version);
    attributes.text("service.instance.id", resource.instance);
  }
  out += R"(},"scopeLogs":[{"scope":{"name":"penstock.audit"},"logRecords":[)";
  reports::EntryParser parser;
  for (const std::string& line : lines) {
    out += out.back() == '[' ? "{" : ",{";
    if (const std::optional<Entry> entry = parser.parse(line)) append_record(out, *entry);
    append_json_string(out.append(R"("body":{"stringValue":)"), line);
    out += "}}";
  }
  out += "]}]}]}";
  return out;
}

}  // namespace penstock::telemetry
