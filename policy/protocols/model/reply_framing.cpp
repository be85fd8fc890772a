#include "policy/protocols/model/reply_framing.hpp"

#include <utility>

#include "policy/base/text.hpp"

namespace penstock::protocols {
namespace {

constexpr std::string_view data_field = "data:";

std::string data_of(std::string_view event) {
  std::string data;
  while (!event.empty()) {
    const std::string_view line = take_until(event, '\n');
    if (line.starts_with(data_field))
      data.append(data.empty() ? "" : "\n").append(trim(line.substr(data_field.size())));
  }
  return data;
}

std::string data_lines(std::string_view json) {
  std::string lines;
  while (!json.empty()) lines.append("data: ").append(take_until(json, '\n')).append("\n");
  return lines + '\n';
}

}  // namespace

std::optional<ReplyFraming::Piece> ReplyFraming::next(std::string_view& input) {
  return format_ == Format::event_stream ? next_event(input) : next_object(input);
}

ReplyFraming::Piece ReplyFraming::rest() {
  std::string message = format_ == Format::event_stream ? data_of(held_) : "";
  line_start_ = 0;
  return {std::exchange(held_, {}), std::move(message)};
}

std::optional<ReplyFraming::Piece> ReplyFraming::next_event(std::string_view& input) {
  while (!input.empty()) {
    const std::string_view part = input.substr(0, std::min(input.find('\n'), input.size() - 1) + 1);
    held_ += part;
    input.remove_prefix(part.size());
    if (!part.ends_with('\n')) break;
    const std::string_view line = std::string_view(held_).substr(std::exchange(line_start_, held_.size()));
    // A comment keeps a connection alive, and need not be followed by a blank line.
    if (line == "\n" || line == "\r\n" || held_.starts_with(':')) return rest();
  }
  return std::nullopt;
}

std::optional<ReplyFraming::Piece> ReplyFraming::next_object(std::string_view& input) {
  if (depth_ == 0 && !input.empty() && input.front() != '{') {
    const std::string_view between = input.substr(0, input.find('{'));
    input.remove_prefix(between.size());
    is_in_array_ = is_in_array_ || between.find('[') != std::string_view::npos;
    return Piece{std::string(between)};
  }
  std::size_t size = 0;
  while (size < input.size()) {
    const char c = input[size++];
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || c != '"';
      is_escaped_ = !is_escaped_ && c == '\\';
      continue;
    }
    is_in_string_ = c == '"';
    if (c == '{') ++depth_;
    if (c == '}' && --depth_ == 0) break;
  }
  held_ += input.substr(0, size);
  input.remove_prefix(size);
  if (depth_ != 0 || held_.empty()) return std::nullopt;
  return Piece{held_, std::exchange(held_, {})};
}

std::string ReplyFraming::frame(const Piece& piece, const ReplyReader::Outcome& outcome) const {
  std::string out;
  if (format_ == Format::json) {
    for (const ReplyReader::Event& event : outcome.before) out += is_in_array_ ? event.json + ',' : "";
    return out + (outcome.json ? *outcome.json : piece.written);
  }
  for (const auto& [type, json] : outcome.before) {
    if (!type.empty() && is_token(type)) out += "event: " + type + '\n';
    out += data_lines(json);
  }
  if (!outcome.json) return out + piece.written;
  for (std::string_view rest = piece.written; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (!line.starts_with(data_field) && !trim(line).empty()) out.append(line) += '\n';
  }
  return out + data_lines(*outcome.json);
}

}  // namespace penstock::protocols
