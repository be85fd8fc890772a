#include "policy/protocols/mcp/listing.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/protocols/json_view.hpp"

namespace penstock::protocols {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view bom = "\xef\xbb\xbf";

/// Every one, as a reply may repeat a key.
std::vector<JsonView> values_of(const std::vector<JsonView>& objects, std::string_view key) {
  std::vector<JsonView> values;
  for (const JsonView object : objects) {
    for (const JsonView::Member& member : object.members()) {
      if (member.key == key) values.push_back(member.value);
    }
  }
  return values;
}

std::string permitted_part(JsonView list, const ListingFilter::Permits& permits) {
  const auto is_permitted = [&](JsonView name) {
    const std::optional<std::string> text = name.string();
    return text && permits(*text);
  };
  std::string kept;
  bool dropped = false;
  for (const JsonView tool : list.items()) {
    const std::vector<JsonView> names = values_of({tool}, "name");
    if (!names.empty() && std::ranges::all_of(names, is_permitted)) {
      kept.append(kept.empty() ? "" : ",").append(tool.text());
    } else {
      dropped = true;
    }
  }
  return dropped ? '[' + kept + ']' : std::string(list.text());
}

}  // namespace

Result<std::string> ListingFilter::filtered(std::string_view text) const {
  const Result<JsonView> json = JsonView::parse(text.substr(text.starts_with(bom) ? bom.size() : 0));
  if (!json) {
    if (text.find("\"tools\"") == npos) return std::string(text);
    return Error{Reason::upstream_failed, "the MCP server's list of tools cannot be read: " + json.error().message};
  }
  const std::vector<JsonView> messages = json->is_array() ? json->items() : std::vector{*json};
  std::string out;
  std::size_t copied = 0;
  for (const JsonView list : values_of(values_of(messages, "result"), "tools")) {
    const auto start = static_cast<std::size_t>(list.text().data() - text.data());
    out.append(text.substr(copied, start - copied)).append(permitted_part(list, permits_));
    copied = start + list.text().size();
  }
  out += text.substr(copied);
  return out;
}

bool ListingFilter::is_plainly_no_list() const {
  std::string_view start = std::string_view(held_).substr(0, telling_size);
  if (format_ == Format::event_stream && take_until(start, ':') != "data") return false;
  // A later member of a batch could be a list.
  return !trim(start).empty() && !trim(start).starts_with('[') && start.find("\"tools\"") == npos;
}

Status ListingFilter::hold(std::string_view bytes, std::string& out) {
  if (is_passing_) {
    out += bytes;
    return {};
  }
  const bool was_short = held_.size() < telling_size;
  held_ += bytes;
  if (!expects_list_ && was_short && held_.size() >= telling_size && is_plainly_no_list()) {
    is_passing_ = true;
    at_first_line_ = false;
    out += held_;
    for (std::string* text : {&held_, &data_, &other_lines_}) std::string().swap(*text);
    line_start_ = 0;
  }
  if (held_.size() <= max_held_) return {};
  return Error{Reason::upstream_failed,
               fmt::format("the MCP server sent a message of over {} bytes that may list tools", max_held_)};
}

Status ListingFilter::feed(std::string_view bytes, std::string& out) {
  if (format_ == Format::json) return hold(bytes, out);
  while (!bytes.empty()) {
    // A line ends at its CR, without waiting to see whether a LF follows.
    if (std::exchange(after_cr_, false) && bytes.front() == '\n') {
      if (held_.empty()) {
        out += '\n';
      } else if (Status held = hold("\n", out); !held) {
        return held;
      }
      line_start_ = held_.size();
      bytes.remove_prefix(1);
      continue;
    }
    const std::size_t end = bytes.find_first_of("\r\n");
    is_within_event_ = is_within_line_ || end != 0;
    is_within_line_ = end == npos;
    if (end == npos) return hold(bytes, out);
    if (Status held = hold(bytes.substr(0, end + 1), out); !held) return held;
    after_cr_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    if (is_passing_) {
      is_passing_ = is_within_event_;
    } else if (Status ended = end_line(out); !ended) {
      return ended;
    }
  }
  return {};
}

Status ListingFilter::end_line(std::string& out) {
  std::string_view line = std::string_view(held_).substr(line_start_);
  line = line.substr(0, line.find_first_of("\r\n"));
  if (std::exchange(at_first_line_, false) && line.starts_with(bom)) line.remove_prefix(bom.size());
  if (line.empty()) return end_event(out);

  if (std::string_view value = line; take_until(value, ':') == "data") {
    data_.append(value.substr(value.starts_with(' ') ? 1 : 0)) += '\n';
  } else if (data_.empty()) {
    out += std::exchange(held_, {});
  } else {
    other_lines_.append(line) += '\n';
  }
  line_start_ = held_.size();
  return {};
}

Status ListingFilter::end_event(std::string& out) {
  const Result<std::string> data = filtered(data_);
  if (!data) return data.error();
  if (*data == data_) {
    out += held_;
  } else {
    for (std::string_view rest = *data; !rest.empty();) out.append("data: ").append(take_until(rest, '\n')) += '\n';
    out.append(other_lines_).append(held_, line_start_);
  }
  for (std::string* text : {&held_, &data_, &other_lines_}) std::string().swap(*text);
  line_start_ = 0;
  return {};
}

Status ListingFilter::finish(std::string& out) {
  if (is_passing_) return {};
  if (format_ == Format::json) {
    const Result<std::string> whole = filtered(held_);
    if (!whole) return whole.error();
    out += *whole;
    return {};
  }
  // Some clients take an event that the stream did not end.
  if (Status ended = end_line(out); !ended) return ended;
  return end_event(out);
}

}  // namespace penstock::protocols
