#include "proxy/cli/output.hpp"

#include <cstdlib>

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::cli {
namespace {

bool takes_colour(std::FILE* stream) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return ::isatty(::fileno(stream)) == 1 && (no_color == nullptr || *no_color == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// Unlike fmt::print, this does not throw when stderr is closed.
void say(Colour colour, std::string_view label, std::string_view message) {
  std::fputs(fmt::format("penstock: {} {}\n", paint(stderr, colour, label), message).c_str(), stderr);
}

}  // namespace

std::string paint(std::FILE* stream, Colour colour, std::string_view text) {
  return takes_colour(stream) ? fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text) : std::string(text);
}

Exit fail(std::string_view message) {
  say(Colour::red, "error:", message);
  return Exit::unusable;
}

void tell(std::string_view message) { std::fputs(fmt::format("penstock: {}\n", printable(message)).c_str(), stderr); }

void warn(std::string_view message) { say(Colour::yellow, "warning:", message); }

void warn(const policy::Warning& warning) { warn(warning.location.to_string() + ": " + warning.message); }

void print_json(const boost::json::object& json) { fmt::print("{}\n", to_json(json)); }

boost::json::object with_location(const boost::json::object& json, const policy::Location& location) {
  boost::json::object located{{"file", location.file}, {"line", location.line}, {"column", location.column}};
  located.insert(json.begin(), json.end());
  return located;
}

Exit flush_output(Exit exit) {
  return std::fflush(stdout) == 0 ? exit : fail(file_error("write to", "stdout").message);
}

}  // namespace penstock::cli
