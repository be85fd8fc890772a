#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuzz/target.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/redaction/scanner.hpp"
#include "policy/redaction/simd/kernels.hpp"

namespace {

using namespace penstock;
using namespace penstock::redaction;

constexpr std::string_view secret = "correct/horse+battery";

std::shared_ptr<const Matcher> make_matcher() {
  KnownSecrets known;
  require(known.add("secret", Secret(secret)).has_value(), "the secret was refused");
  known.set_detectors(*DetectorSet::compile({.pii = true, .patterns = {{"ticket", "ACME-[0-9]{8}"}}}));
  return known.matcher();
}

/// Leaves the fastest kernels in use.
void require_same_from_all_kernels(const std::string& text, const std::string& masked) {
  static const auto variants = [] {
    std::vector<std::pair<const Kernels*, std::shared_ptr<const Matcher>>> made;
    for (const Kernels* each : supported_kernels()) {
      kernels = each;
      made.emplace_back(each, make_matcher());
    }
    return made;
  }();
  for (const auto& [each, matcher] : variants) {
    kernels = each;
    require(matcher->masked_for_log(text) == masked, "the result depends on the processor");
  }
}

}  // namespace

/// The first byte sets the size of the pieces that the rest is fed in.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::shared_ptr<const Matcher> matcher = make_matcher();
  if (size == 0) return 0;
  const std::size_t piece_size = data[0] + 1U;
  const std::string text(data + 1, data + size);

  std::string whole = text;
  Findings findings;
  const bool found = matcher->mask(whole, findings);
  require(found || whole == text, "clean text was changed");
  require(whole.find(secret) == std::string::npos, "the secret was left in");
  require_same_from_all_kernels(text, whole);

  Scanner scanner(*matcher, Treatment::text(Action::mask));
  std::string sent;
  for (std::size_t at = 0; at < text.size(); at += piece_size) {
    std::string piece = text.substr(at, piece_size);
    const Scanner::Output output = scanner.feed(piece, at + piece_size >= text.size());
    sent.append(output.released).append(output.front);
  }
  require(sent.find(secret) == std::string::npos, "the secret was given out");
  // A longer text can hold a match that outgrows what is held back.
  if (text.size() <= Pattern::max_match_size) require(sent == whole, "the result depends on how the bytes are cut");
  return 0;
}
