#include "proxy/cli/doctor/doctor.hpp"

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/doctor/checks.hpp"
#include "proxy/cli/output.hpp"

namespace penstock::cli {
namespace {

using Level = Finding::Level;

struct Section {
  std::string_view command;  // Or "both".
  Findings findings;
};

std::pair<std::string_view, Colour> style_of(Level level) {
  if (level == Level::ok) return {"ok", Colour::green};
  return level == Level::warning ? std::pair("warning", Colour::yellow) : std::pair("missing", Colour::red);
}

void print_text(const std::vector<Section>& sections, bool is_ready) {
  for (const auto& [command, findings] : sections) {
    fmt::print("{}\n", command == "both" ? "The proxy" : fmt::format("penstock {}", command));
    for (const Finding& finding : findings) {
      const auto [word, colour] = style_of(finding.level);
      fmt::print("  {}  {}: {}\n", paint(stdout, colour, fmt::format("{:7}", word)), finding.name,
                 printable(finding.detail));
      if (!finding.fix.empty()) fmt::print("           fix: {}\n", printable(finding.fix));
    }
  }
  fmt::print("{}\n", is_ready ? "Nothing is missing." : "Fix what is missing, and run this again.");
}

void print_as_json(const std::vector<Section>& sections, bool is_ready) {
  boost::json::array checks;
  for (const auto& [command, findings] : sections) {
    for (const Finding& finding : findings) {
      boost::json::object check{{"for", command},
                                {"name", finding.name},
                                {"status", style_of(finding.level).first},
                                {"detail", finding.detail}};
      if (!finding.fix.empty()) check["fix"] = finding.fix;
      checks.emplace_back(std::move(check));
    }
  }
  print_json({{"ok", is_ready}, {"checks", checks}});
}

}  // namespace

Exit doctor(const Options& options) {
  const std::vector<std::string>& named = options.run.command;
  const auto is_wanted = [&](std::string_view command) {
    return named.empty() || std::ranges::find(named, command) != named.end();
  };
  const LoadedPolicy policy = policy::load_chosen(options.policy);
  std::vector<Section> sections{{"both", check_common(policy)}};
  if (is_wanted("run")) sections.push_back({"run", check_run(policy)});
  if (is_wanted("serve")) sections.push_back({"serve", check_serve(policy)});

  const bool is_ready = std::ranges::all_of(sections, [](const Section& section) {
    return std::ranges::count(section.findings, Level::missing, &Finding::level) == 0;
  });
  (options.json ? print_as_json : print_text)(sections, is_ready);
  return is_ready ? Exit::yes : Exit::no;
}

}  // namespace penstock::cli
