#include "proxy/cli/admin/approval_view.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "policy/base/encoding.hpp"
#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using boost::json::object;

constexpr std::size_t indent = 14;
constexpr std::size_t max_blank_lines = 2;

/// A line that the terminal wrapped would start at the margin, among the labels.
void print_row(std::string_view label, std::string_view text) {
  winsize window{};
  const bool wraps = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > indent;
  const std::size_t width = wraps ? window.ws_col - indent : std::string_view::npos;
  const std::string safe = printable(text);
  std::string_view rest = safe;
  do {
    const std::string_view piece = rest.substr(0, width);
    fmt::print("  {:<{}}{}\n", std::exchange(label, ""), indent - 2, piece);
    rest.remove_prefix(piece.size());
  } while (!rest.empty());
}

void print_fields(std::string_view label, const boost::json::value* fields) {
  if (fields == nullptr) return;
  for (const boost::json::value& field : fields->as_array()) {
    print_row(std::exchange(label, ""), fmt::format("{}: {}", std::string_view(field.at(0).as_string()),
                                                    std::string_view(field.at(1).as_string())));
  }
}

/// A long run of empty lines would push the rest off the screen, so it is only counted.
void print_lines(std::string_view text) {
  while (!text.empty()) {
    const std::size_t blank = std::min(text.find_first_not_of('\n'), text.size());
    if (blank > max_blank_lines) {
      print_row("", fmt::format("({} empty lines)", blank));
      text.remove_prefix(blank);
    } else {
      print_row("", fmt::format("| {}", take_until(text, '\n')));
    }
  }
}

void print_body(const object& body, std::string_view id) {
  const std::optional<std::string_view> text = string_member(body, "text");
  const std::string shown =
      text ? std::string(*text) : base64_decode(string_member(body, "base64").value_or("")).value_or("");
  std::string summary = fmt::format("{} bytes{}", integer_member(body, "size").value_or(0), text ? "" : ", binary");
  if (const auto coding = string_member(body, "decoded_from")) summary += fmt::format(", decoded from {}", *coding);
  print_row("body", summary);
  print_lines(shown);
  if (!body.contains("truncated")) return;
  print_row("not shown", fmt::format("all after byte {}; `penstock approvals show {}` prints it", shown.size(), id));
}

void print_question(const object& question) {
  if (const std::int64_t count = integer_member(question, "count").value_or(0); count > 1) {
    print_row("waiting", fmt::format("{} requests for this host", count));
    for (const boost::json::value& line : question.at("others").as_array()) print_row("", line.as_string());
  }
  print_row("question", "no rule allows this; approve with --scope once, run or always, and:");
  for (const boost::json::value& choice : question.at("choices").as_array()) {
    print_row("", fmt::format("--width {:<10} {}", std::string_view(choice.at("width").as_string()),
                              std::string_view(choice.at("rule").as_string())));
  }
}

}  // namespace

void print_approval(const object& approval) {
  const auto text = [&](std::string_view name) { return string_member(approval, name).value_or(""); };
  fmt::print("{}\n", paint(stdout, Colour::yellow, printable(text("id"))));
  print_row("request", fmt::format("{} {}", text("method"), text("url")));
  for (const std::string_view name :
       {"operation", "tool", "program", "grant", "labels", "client", "replica", "rule", "credential"}) {
    if (const object* value = object_member(approval, name)) print_row(name, boost::json::serialize(*value));
    if (!text(name).empty()) print_row(name, text(name));
  }
  print_row("expires", text("expires_at"));
  if (!text("justification").empty()) print_row("it claims", text("justification"));
  if (text("kind") == "question") print_question(approval);
  print_fields("headers", approval.if_contains("headers"));
  if (const object* body = object_member(approval, "body")) print_body(*body, text("id"));
  print_fields("trailers", approval.if_contains("trailers"));
  if (approval.contains("hides_secrets")) print_row("note", "some secrets that are masked here will be sent unmasked");
}

}  // namespace penstock::cli
