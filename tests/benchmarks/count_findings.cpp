// usage: count_findings NAME < TEXT
// Prints how many bytes the default detectors read, and in how many lines they found something. Fails if in any.
#include <iostream>
#include <string>

#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/known_secrets.hpp"

int main(int argc, char** argv) {
  using namespace penstock::redaction;
  if (argc != 2) return 2;
  std::ios::sync_with_stdio(false);
  KnownSecrets known;
  known.set_detectors(*DetectorSet::compile({}));
  const auto matcher = known.matcher();

  std::string text;
  for (std::string line; std::getline(std::cin, line);) text.append(line) += '\n';
  std::string masked = text;
  Findings findings;
  matcher->mask(masked, findings);

  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (masked[at] == text[at]) continue;
    const std::size_t line_end = text.find('\n', at);
    std::cerr << "at byte " << at << ": " << text.substr(at, std::min<std::size_t>(line_end - at, 80)) << '\n';
    at = line_end;
    ++count;
  }
  for (const Finding& finding : findings) std::cerr << "found by " << finding.detector << '\n';
  std::cout << argv[1] << ": " << text.size() << " bytes, " << count << " findings\n";
  return text.empty() || count > 0 ? 1 : 0;
}
