#include <algorithm>

#include "fuzz/target.hpp"
#include "policy/base/text.hpp"
#include "policy/protocols/postgres/messages.hpp"
#include "policy/protocols/postgres/startup.hpp"

namespace {

using namespace penstock::protocols::postgres;

void check_startup(std::string_view bytes) {
  const auto whole = parse_startup(bytes);
  if (!whole || !*whole) return;
  const Startup& startup = **whole;
  require(startup.size <= std::min(bytes.size(), max_startup_size), "a packet is too long");
  for (std::size_t cut = 0; cut < startup.size; ++cut) {
    const auto part = parse_startup(bytes.substr(0, cut));
    require(part && !*part, "part of a packet was not seen as incomplete");
  }
  const std::string written = write_startup(startup, "ours");
  if (written.size() > max_startup_size) return;
  const auto again = parse_startup(written);
  require(again && *again && (*again)->size == written.size(), "what is written cannot be read");
  require((*again)->kind == startup.kind && (*again)->database == startup.database &&
              (*again)->parameters == startup.parameters && (*again)->cancel_key == startup.cancel_key,
          "what is written says something else");
  if (!check_parameters(startup)) return;
  for (const auto& [name, value] : startup.parameters) {
    const std::string lower = penstock::lower_case(name);
    require(lower != "role" && lower != "user" && lower != "session_authorization", "a parameter changes the role");
    require(name != "options" || !(value.starts_with("-c role=") || value.starts_with("--role=")),
            "an option changes the role");
  }
}

/// The types and bodies of the messages, when the bytes come in pieces of that size.
std::string cut_into(std::string_view bytes, std::size_t piece_size) {
  MessageCutter cutter;
  std::string seen;
  for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
    cutter.feed(bytes.substr(at, piece_size), [&](char type, std::string_view piece, bool is_last) {
      seen.append(piece).append(is_last ? 1 : 0, type);
    });
  }
  return seen + (cutter.is_between_messages() ? "." : "");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_startup(bytes);
  require(cut_into(bytes, 1) == cut_into(bytes, size + 1), "messages depend on how the bytes are cut");
  return 0;
}
