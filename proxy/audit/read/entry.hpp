#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace boost::json {
class object;  // NOLINT(readability-identifier-naming): Boost chose the name.
}

namespace penstock::reports {

/// A record as read back. Borrows from its parser and its line. Every text is untrusted, since the sandbox chose some
/// and anyone may have written the file. What is absent, or of the wrong type, is empty or 0.
struct Entry {
  std::string_view line;
  const boost::json::object* members;
  std::string_view time, event, id, tool, grant, method, scheme, host, path, decision, reason, credential, address;
  std::uint64_t port = 0, status = 0, bytes_up = 0, bytes_down = 0;
  std::uint64_t count = 1;      // The exchanges that it stands for.
  std::string_view bad_number;  // The name of a member that should be a whole number, and is not.

  bool is_begin() const { return event == "begin"; }
  bool is_exchange() const { return event == "request" || event == "tunnel" || is_begin(); }
  std::string_view text(std::string_view name) const;
  /// The value of one of its grant's labels.
  std::optional<std::string_view> label(std::string_view name) const;
  /// HOST:PORT
  std::string authority() const;
  /// With no query. Only the authority if there is no scheme.
  std::string url() const;
};

/// Reuses its memory, so an entry lasts until the next call.
class EntryParser {
 public:
  EntryParser();
  ~EntryParser();

  /// Empty unless the line is a JSON object with an `event`.
  std::optional<Entry> parse(std::string_view line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The address in a record's `client`, which for a grant has no port.
std::string_view without_port(std::string_view client);

/// Whether a record's reason says that no allow rule matched.
bool lacked_a_rule(std::string_view reason);

/// The `seq` that a line opens with, even if it is torn later on.
std::optional<std::uint64_t> seq_of(std::string_view line);
/// Its `time`, found without parsing it. Empty if it has none.
std::string_view time_of(std::string_view line);

}  // namespace penstock::reports
