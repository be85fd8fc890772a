#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "policy/redaction/scanner.hpp"
#include "proxy/cli/commands.hpp"
#include "proxy/cli/output.hpp"
#include "proxy/credentials/startup.hpp"
#include "proxy/os/descriptor.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

using redaction::Findings;

constexpr std::size_t block_size = std::size_t{1} << 20U;

void report_warning(std::string_view message, bool json) {
  if (!json) return warn(message);
  fmt::print(stderr, "{}\n", to_json({{"warning", message}}));
}

/// Copies one input to stdout. It learns the lines of findings by comparing what goes out with what came in.
class Scan {
 public:
  Scan(const redaction::Matcher& matcher, std::string name, bool json)
      : matcher_(matcher),
        scanner_(matcher, redaction::Treatment::text(redaction::Action::mask)),
        name_(std::move(name)),
        json_(json) {}

  Exit run(int input);

 private:
  void pass(std::span<char> block, bool last);
  void write(std::string_view masked);
  void report(std::size_t begin, std::size_t end);

  const redaction::Matcher& matcher_;
  redaction::Scanner scanner_;
  std::string name_;
  bool json_;
  std::string original_;  // What has been scanned, from the first byte that was not written before this block.
  std::size_t written_ = 0;
  long long line_ = 1;
  long long last_masked_line_ = -1;
};

/// For a line that was masked, given by its place in `original_`.
void Scan::report(std::size_t begin, std::size_t end) {
  constexpr std::size_t lead = 256;
  const std::string_view text = original_;
  const bool follows_a_mask = std::exchange(last_masked_line_, line_) >= line_ - 1;
  Findings findings;
  // A secret of several lines is reported on its first.
  if (!matcher_.find(text.substr(begin, end - begin), findings) && !follows_a_mask) {
    const std::size_t from = begin - std::min(begin, lead);
    if (!matcher_.find(text.substr(from, end - from + lead), findings)) {
      findings.add(*std::prev(scanner_.findings().end()));
    }
  }
  for (const redaction::Finding& finding : findings) {
    const boost::json::object json =
        boost::json::object{{"file", name_}, {"line", line_}, {"detector", finding.detector}};
    fmt::print(stderr, "{}\n", json_ ? to_json(json) : fmt::format("{}:{}: {}", name_, line_, finding.detector));
  }
}

void Scan::write(std::string_view masked) {
  if (masked.empty()) return;
  std::fwrite(masked.data(), 1, masked.size(), stdout);
  while (!masked.empty()) {
    const std::string_view line = masked.substr(0, std::min(masked.find('\n'), masked.size() - 1) + 1);
    const std::string_view was = std::string_view(original_).substr(written_, line.size());
    if (line != was) report(written_, written_ + line.size());
    line_ += line == was ? (line.ends_with('\n') ? 1 : 0) : std::ranges::count(was, '\n');
    written_ += line.size();
    masked.remove_prefix(line.size());
  }
}

void Scan::pass(std::span<char> block, bool last) {
  original_.erase(0, std::exchange(written_, 0)).append(block.data(), block.size());
  const redaction::Scanner::Output output = scanner_.feed(block, last);
  write(output.released);
  write(output.front);
}

Exit Scan::run(int input) {
  std::string buffer(block_size, '\0');
  std::size_t filled = 0;
  for (bool last = false; !last && std::fflush(stdout) == 0;) {
    const ssize_t count = ::read(input, buffer.data() + filled, buffer.size() - filled);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail(file_error("read", name_).message);
    last = count == 0;
    filled += static_cast<std::size_t>(count);
    // Whole lines, as far as they fit.
    std::size_t size = std::string_view(buffer.data(), filled).rfind('\n') + 1;
    if (last || (size == 0 && filled == buffer.size())) size = filled;
    if (size == 0 && !last) continue;
    pass({buffer.data(), size}, last);
    if (scanner_.must_cut()) {
      report_warning(fmt::format("{}: stopped after line {}, inside a secret of several lines", name_, line_ - 1),
                     json_);
      break;
    }
    filled -= size;
    std::copy_n(buffer.data() + size, filled, buffer.data());
  }
  if (std::ferror(stdout) != 0) return fail(file_error("write to", "stdout").message);
  return scanner_.findings().empty() ? Exit::yes : Exit::no;
}

}  // namespace

Exit scan(const Options& options) {
  const auto policy = policy::load_chosen(options.policy);
  if (!policy) return fail(policy.error().message);
  const bool is_stdin = options.file == "-";
  const Descriptor file(is_stdin ? -1 : ::open(options.file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!is_stdin && !file) return fail(file_error("read", options.file).message);

  redaction::KnownSecrets known;
  credentials::Store store(*policy, known, system_clock());
  if (const auto loaded = credentials::load_secrets(*policy, store, known); loaded) {
    for (const std::string& warning : *loaded) report_warning(warning, options.json);
  } else {
    const std::string problems = loaded.error().message;
    for (std::string_view rest = problems; !rest.empty();) {
      report_warning(fmt::format("not looked for: {}", take_until(rest, '\n')), options.json);
    }
  }
  const std::shared_ptr<const redaction::Matcher> matcher = known.matcher();
  return Scan(*matcher, is_stdin ? "stdin" : options.file, options.json).run(is_stdin ? STDIN_FILENO : file.get());
}

}  // namespace penstock::cli
