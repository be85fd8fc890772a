#include "proxy/audit/write/chain.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "policy/base/encoding.hpp"
#include "proxy/audit/write/record.hpp"
#include "proxy/audit/write/rotated.hpp"
#include "proxy/audit/write/tail.hpp"
#include "proxy/os/file.hpp"

namespace penstock::audit {
namespace {

/// A crash during rotation leaves no whole line in the file itself.
Result<Tail> tail_across_rotation(const Descriptor& file, const std::string& path) {
  Result<Tail> tail = read_tail(file, path);
  if (!tail || !tail->last_whole.empty()) return tail;
  const std::vector<std::string> rotated = rotated_files(path);
  if (rotated.empty()) return tail;
  const Descriptor newest(::open(rotated.back().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!newest) return file_error("read the audit log", rotated.back());
  Result<Tail> older = read_tail(newest, rotated.back());
  if (!older) return older;
  older->torn.insert(older->torn.end(), tail->torn.begin(), tail->torn.end());
  older->lacks_newline = tail->lacks_newline;
  return older;
}

}  // namespace

Chain::Chain(LineHasher hasher, std::string_view replica) : hasher_(std::move(hasher)) {
  if (!replica.empty()) append_json_string(before_link_.append(R"(,"replica":)"), replica);
  before_link_ += R"(,"prev":")";
}

Result<Chain::Resumption> Chain::resume(const Descriptor& file, const std::string& path, WallTime now) {
  const Result<Tail> tail = tail_across_rotation(file, path);
  if (!tail) return tail.error();
  Resumption resumption{.repair = tail->lacks_newline ? "\n" : ""};
  resumption.last_link_fails =
      !tail->line_before.empty() && prev_of(tail->last_whole) != hasher_.hash_of(tail->line_before).text();
  previous_ = tail->last_whole.empty() ? LineHash() : hasher_.hash_of(tail->last_whole);
  last_number_ = tail->last_number + tail->torn.size();
  if (tail->torn.empty()) return resumption;

  LineHash torn = previous_;
  for (const std::string& line : tail->torn) torn = hasher_.extend(torn, line);
  previous_ = hasher_.hash_of(tail->torn.back());
  const std::string extra = fmt::format(R"(,"torn_lines":{},"torn":"{}")", tail->torn.size(), torn.text());
  std::string members;
  append_members(members, {.event = Event::recovered, .extra = extra}, now);
  append_line(resumption.repair, members);
  return resumption;
}

void Chain::append_line(std::string& out, std::string_view members) {
  const std::size_t line_start = out.size();
  out += line_opening;
  out += std::to_string(++last_number_);
  out += ',';
  out += members;
  out += before_link_;
  out += previous_.text();
  out += "\"}";
  previous_ = hasher_.hash_of(std::string_view(out).substr(line_start));
  out += '\n';
}

}  // namespace penstock::audit
