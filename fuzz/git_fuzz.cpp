#include <algorithm>
#include <vector>

#include "fuzz/target.hpp"
#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/git/endpoint.hpp"
#include "policy/protocols/git/push.hpp"
#include "policy/rules/paths/path_readings.hpp"

namespace {

using namespace penstock;
using protocols::Push;
using protocols::PushParser;
using protocols::RefUpdate;

/// The packets before the first flush, which are taken off `bytes` with it.
std::vector<std::string_view> take_packets(std::string_view& bytes) {
  std::vector<std::string_view> packets;
  for (;;) {
    const auto size = bytes.size() >= 4 ? parse_unsigned(bytes.substr(0, 4), 16) : std::nullopt;
    require(size && *size <= bytes.size() && *size <= 65520 && (*size == 0 || *size > 4), "a packet is malformed");
    if (*size > 0) packets.push_back(bytes.substr(4, *size - 4));
    bytes.remove_prefix(std::max<std::size_t>(*size, 4));
    if (*size == 0) return packets;
  }
}

/// A server far more forgiving than any real one: a command is any line, anywhere, that starts with two ids.
std::vector<RefUpdate> commands_seen_loosely(std::string_view body) {
  const auto is_id = [](std::string_view word) {
    return (word.size() == 40 || word.size() == 64) &&
           word.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
  };
  std::vector<RefUpdate> updates;
  for (std::string_view packet : take_packets(body)) {
    while (!packet.empty()) {
      std::string_view with_capabilities = take_until(packet, '\n');
      std::string_view line = take_until(with_capabilities, '\0');
      if (!is_id(take_until(line, ' '))) continue;
      const std::string_view new_id = take_until(line, ' ');
      updates.push_back({std::string(line), new_id.find_first_not_of('0') == std::string_view::npos});
    }
  }
  return updates;
}

void check_report(const Push& push, std::string_view hostile_text) {
  const std::vector<std::string> reasons(push.updates.size(), std::string(hostile_text));
  std::string report = protocols::report_rejection(push, reasons, hostile_text);
  if (push.has_side_band) {
    std::string data;
    std::string_view bands = report;
    for (const std::string_view packet : take_packets(bands)) {
      if (packet.front() == '\1') data += packet.substr(1);
    }
    require(bands.empty(), "bytes follow the side band");
    report = data;
  }
  std::string_view rest = report;
  const std::vector<std::string_view> lines = take_packets(rest);
  require(rest.empty() && lines.size() == push.updates.size() + 1, "the report has not one line for each ref");
  for (std::size_t i = 0; i < push.updates.size(); ++i) {
    require(lines[i + 1].starts_with("ng " + push.updates[i].ref + ' '), "the report does not reject a ref");
  }
}

void check_push(std::string_view body) {
  PushParser at_once;
  const bool accepted = at_once.parse(body, true).has_value();
  PushParser by_bytes;
  bool accepted_by_bytes = true;
  for (std::size_t size = 0; accepted_by_bytes && size <= body.size(); ++size) {
    accepted_by_bytes = by_bytes.parse(body.substr(0, size), size == body.size()).has_value();
  }
  require(accepted == accepted_by_bytes, "the verdict depends on how the bytes are cut");
  if (!accepted) return;
  require(at_once.is_done() && at_once.push() == by_bytes.push(), "the commands depend on how the bytes are cut");
  require(at_once.push().updates == commands_seen_loosely(body), "a server could find other commands");
  check_report(at_once.push(), body);
}

void check_endpoint(std::string_view path) {
  if (!policy::check_path(path)) return;
  using Service = policy::GitEndpoint::Service;
  const policy::GitEndpoint endpoint = policy::git_endpoint_of("POST", path, {}, true);
  const std::string decoded = lower_case(percent_decode(path));
  if (decoded.find("git-receive-pack") != std::string::npos) {
    require(endpoint.service == Service::push || endpoint.service == Service::unclear_write ||
                endpoint.service == Service::lfs_upload || endpoint.service == Service::lfs_lock,
            "a possible push is not taken for a write");
  }
  if (endpoint.service != Service::push) return;
  const std::string name = '/' + endpoint.repository;
  require(decoded == name + "/git-receive-pack" || decoded == name + ".git/git-receive-pack",
          "a push is put down to another repository");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_push(bytes);
  check_endpoint(bytes);
  return 0;
}
