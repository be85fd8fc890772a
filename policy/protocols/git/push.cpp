#include "policy/protocols/git/push.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/git/rule.hpp"

namespace penstock::protocols {
namespace {

constexpr std::size_t length_size = 4;
constexpr std::size_t max_packet_size = 65520;
constexpr std::size_t max_options = 256;
constexpr std::string_view flush_packet = "0000";

/// SHA-1 or SHA-256.
bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool has_control(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) < ' '; });
}

bool starts_like_a_command(std::string_view line) { return is_object_id(lower_case(take_until(line, ' '))); }

void append_packet(std::string& out, std::string_view text) {
  out.append(fmt::format("{:04x}", length_size + text.size())).append(text);
}

void append_to_band(std::string& out, char band, std::string_view text) {
  constexpr std::size_t piece_size = 995;  // Fits the older `side-band` too.
  for (std::size_t at = 0; at < text.size(); at += piece_size) {
    append_packet(out, band + std::string(text.substr(at, piece_size)));
  }
}

}  // namespace

Status PushParser::parse(std::string_view body, bool is_whole) {
  const auto refuse = [&](std::string_view why) {
    return Error{Reason::operation_not_allowed,
                 fmt::format("the commands of this git push cannot be read: {} at byte {}", why, parsed_)};
  };
  while (!is_done() && body.size() - parsed_ >= length_size) {
    const std::optional<std::uint64_t> size = parse_unsigned(body.substr(parsed_, length_size), 16);
    if (!size || (*size != 0 && *size <= length_size) || *size > max_packet_size) return refuse("a bad packet length");
    if (body.size() - parsed_ < *size) break;
    const bool expected = *size == 0 ? take_flush() : take_line(body.substr(parsed_, *size).substr(length_size));
    if (!expected) return refuse("an unexpected line, or a bad ref name,");
    parsed_ += std::max<std::size_t>(*size, length_size);
  }
  if (is_whole && state_ == State::after_probe && parsed_ == body.size()) state_ = State::done;
  return is_whole && !is_done() ? refuse("an early end") : Status();
}

bool PushParser::take_flush() {
  if (state_ == State::start) {
    state_ = State::after_probe;
  } else if (state_ == State::commands || state_ == State::after_certificate) {
    state_ = has_options_ ? State::options : State::done;
  } else if (state_ == State::options) {
    state_ = State::done;
  } else {
    return false;
  }
  return true;
}

bool PushParser::take_line(std::string_view line) {
  const bool has_line_end = line.ends_with('\n');
  if (has_line_end) line.remove_suffix(1);
  if (state_ == State::start) return take_first_line(line);
  if (state_ == State::commands) return take_command(line);
  if (has_control(line)) return false;
  if (state_ == State::options) {
    push_.options.emplace_back(line);
    return push_.options.size() <= max_options;
  }
  // A server joins a certificate's packets and splits them again, so each must be one whole line.
  return has_line_end && take_certificate_line(line);
}

bool PushParser::take_first_line(std::string_view line) {
  if (line.starts_with("shallow ")) return is_object_id(line.substr(8));
  const std::string_view command = take_until(line, '\0');
  if (has_control(line)) return false;
  while (!line.empty()) {
    std::string_view capability = take_until(line, ' ');
    const std::string_view name = take_until(capability, '=');
    if (name == "report-status" || name == "report-status-v2") push_.wants_report = true;
    if (name == "side-band-64k" || name == "side-band") push_.has_side_band = true;
    if (name == "push-options") has_options_ = true;
  }
  state_ = command == "push-cert" ? State::certificate_version : State::commands;
  return state_ != State::commands || take_command(command);
}

bool PushParser::take_certificate_line(std::string_view line) {
  const bool is_end = line == "push-cert-end";
  switch (state_) {
    case State::certificate_version:
      state_ = State::certificate_header;
      return line == "certificate version 0.1";
    case State::certificate_header:
      if (line.empty()) state_ = State::certificate_commands;
      return !is_end && !starts_like_a_command(line);
    case State::certificate_commands:
      if (!line.starts_with("-----BEGIN ")) return take_command(line);
      state_ = State::signature;
      return !push_.updates.empty();
    case State::signature:
      if (is_end) state_ = State::after_certificate;
      return !starts_like_a_command(line);
    default:
      return false;
  }
}

bool PushParser::take_command(std::string_view line) {
  const std::string_view old_id = take_until(line, ' ');
  const std::string_view new_id = take_until(line, ' ');
  if (!is_object_id(old_id) || !is_object_id(new_id) || old_id.size() != new_id.size()) return false;
  if (line.size() > max_ref_size || !policy::is_ref_name(line)) return false;
  push_.updates.push_back({std::string(line), new_id.find_first_not_of('0') == std::string_view::npos});
  return true;
}

std::string report_rejection(const Push& push, std::span<const std::string> reasons, std::string_view message) {
  constexpr std::size_t max_reason_size = 256;
  std::string report;
  append_packet(report, "unpack ok\n");
  for (std::size_t i = 0; i < push.updates.size(); ++i) {
    append_packet(report,
                  fmt::format("ng {} {}\n", push.updates[i].ref, printable(reasons[i].substr(0, max_reason_size))));
  }
  report += flush_packet;
  if (!push.has_side_band) return report;

  std::string bands;
  append_to_band(bands, '\2', printable(message) + '\n');
  append_to_band(bands, '\1', report);
  return bands.append(flush_packet);
}

}  // namespace penstock::protocols
