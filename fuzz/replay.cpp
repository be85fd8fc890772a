// Runs a fuzz target once on each file of its corpus, with any compiler and no libFuzzer.

#include <filesystem>
#include <iostream>
#include <vector>

#include "fuzz/target.hpp"
#include "proxy/os/file.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " CORPUS_DIRECTORY\n";
    return 2;
  }
  int replayed = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1], error)) {
    std::cerr << entry.path().string() << '\n';
    const auto content = penstock::read_file(entry.path(), std::size_t{16} << 20);
    if (!content) {
      std::cerr << content.error().message << '\n';
      return 1;
    }
    // A block of the exact size, so that a sanitizer sees a read past the end.
    const std::vector<std::uint8_t> input(content->begin(), content->end());
    LLVMFuzzerTestOneInput(input.data(), input.size());
    ++replayed;
  }
  if (replayed > 0) return 0;
  std::cerr << "the corpus " << argv[1] << " is missing or empty\n";
  return 1;
}
