#pragma once

#include <optional>
#include <string>

namespace penstock::cli {

enum class Exit { yes = 0, no = 1, unusable = 2 };

/// The command line. Each command reads the part that it offers.
struct Options {
  std::optional<std::string> policy;
  std::optional<std::string> tool;
  bool json = false;
  std::string method;
  std::string url;
};

Exit serve(const Options& options);
Exit check(const Options& options);
Exit explain(const Options& options);
Exit env(const Options& options);
Exit ca(const Options& options);

}  // namespace penstock::cli
