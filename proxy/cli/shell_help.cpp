#include "proxy/cli/shell_help.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "policy/base/text.hpp"
#include "policy/load/embedded.hpp"

namespace penstock::cli {
namespace {

std::vector<const CLI::App*> commands_of(const CLI::App& app) { return app.get_subcommands({}); }

bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

/// The words that a value must be one of, with commas between; empty if it is free.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const auto start = type.find('{');
  return start == std::string::npos ? "" : type.substr(start + 1, type.find('}') - start - 1);
}

/// An action also takes the options of its command.
std::vector<const CLI::Option*> flags_of(const CLI::App& app) {
  auto flags = app.get_options([](const CLI::Option* option) { return option->nonpositional(); });
  if (app.get_fallthrough() && app.get_parent() != nullptr) {
    for (const CLI::Option* flag : flags_of(*app.get_parent())) {
      if (flag != app.get_parent()->get_help_ptr()) flags.push_back(flag);
    }
  }
  return flags;
}

struct Candidates {
  void add(std::string_view word, std::string_view help = {}) {
    if (word.starts_with(typed)) lines += fmt::format("{}\t{}\n", word, help);
  }

  void add_presets() {
    for (const auto& preset : policy::loader::embedded_presets()) add(preset.name, preset.summary());
  }

  void add_values(const CLI::Option& option) {
    if (option.check_name("--preset")) add_presets();
    const std::string choices = choices_of(option);
    for (std::string_view rest = choices; !rest.empty();) add(take_until(rest, ','));
  }

  std::string_view typed;
  std::string lines;
};

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text) {
    switch (c) {
      case '-':
        out += "\\-";
        break;
      case '\\':
        out += "\\e";
        break;
      case '\'':
        out += "\\(aq";
        break;
      case '`':
        out += "\\(ga";
        break;
      default:
        out += c;
    }
  }
  return out;
}

std::string option_entry(const CLI::Option& option) {
  std::string value;
  if (option.nonpositional() && takes_value(option)) {
    value = choices_of(option);
    std::ranges::replace(value, ',', '|');
    if (const std::string type = option.get_type_name(); value.empty()) value = type.substr(0, type.find(':'));
  }
  const std::string name = option.nonpositional() ? option.get_name(false, true) : option.get_name(true);
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(name), roff(value), roff(option.get_description()));
}

void add_entries(std::string& text, const CLI::App& app, const std::string& path) {
  for (const CLI::App* command : commands_of(app)) {
    const std::string name = path + ' ' + command->get_name();
    text += fmt::format(".SS {}\n{}.\n", roff(name), roff(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option != command->get_help_ptr() && !option->check_name("--policy")) text += option_entry(*option);
    }
    add_entries(text, *command, name);
  }
}

}  // namespace

std::string completions(const CLI::App& app, std::span<char*> words) {
  if (words.empty()) return {};
  const CLI::App* command = &app;
  const CLI::Option* waiting = nullptr;  // For its value.
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    const std::string word = words[index];
    if (word == "--") return command->get_prefix_command() && index + 2 == words.size() ? ":command\n" : "";
    if (std::exchange(waiting, nullptr) != nullptr) continue;
    for (const CLI::Option* flag : flags_of(*command)) {
      if (word.starts_with('-') && flag->check_name(word) && takes_value(*flag)) waiting = flag;
    }
    for (const CLI::App* inner : commands_of(*command)) {
      if (inner->get_name() == word) command = inner;
    }
  }

  Candidates found{words.back()};
  if (waiting != nullptr) {
    found.add_values(*waiting);
  } else if (found.typed.starts_with('-')) {
    for (const CLI::Option* flag : flags_of(*command)) found.add(flag->get_name(), flag->get_description());
  } else if (command->get_name() == "presets") {
    found.add_presets();
  } else {
    for (const CLI::App* inner : commands_of(*command)) found.add(inner->get_name(), inner->get_description());
  }
  return found.lines;
}

std::string manual_entries(const CLI::App& app) {
  std::string text;
  add_entries(text, app, app.get_name());
  return text;
}

}  // namespace penstock::cli
