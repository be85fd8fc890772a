#include "policy/redaction/simd/kernels.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/redaction/anchor_set.hpp"
#include "policy/redaction/decoders/encoded_runs.hpp"
#include "policy/redaction/decoders/unescaper.hpp"
#include "policy/redaction/simd/runs.hpp"
#include "tests/policy/redaction/samples.hpp"
#include "tests/policy/redaction/simd/each_kernels.hpp"

namespace penstock::redaction {
namespace {

class Kernel : public EachKernels {
 protected:
  Kernel() { EXPECT_EQ(mprotect(memory_ + room_, room_, PROT_NONE), 0); }
  ~Kernel() override { munmap(memory_, 2 * room_); }

  /// A copy past whose end a read faults. Sanitizers do not see every vector load.
  std::string_view fenced(std::string_view text) {
    return {std::ranges::copy_backward(text, memory_ + room_).out, text.size()};
  }

 private:
  std::size_t room_ = 4 * sysconf(_SC_PAGESIZE);
  char* memory_ =
      static_cast<char*>(mmap(nullptr, 2 * room_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};
INSTANTIATE_TEST_SUITE_P(, Kernel, testing::ValuesIn(supported_kernels()), EachKernels::name_of);

TEST(Kernels, TheFastestAreInUse) { EXPECT_EQ(kernels, supported_kernels().back()); }

TEST_P(Kernel, FindsEachByteOfASetAndNoOther) {
  for (std::size_t size = 1; size < 200; ++size) {
    for (int byte = 0; byte < 256; ++byte) {
      const std::size_t at = byte % 2 == 0 ? size - 1 : byte % size;
      std::string text(size, ' ');
      text[at] = static_cast<char>(byte);
      ASSERT_EQ(kernels->find(fenced(text), base64_digits), base64_values[byte] != not_a_digit ? at : size);
    }
    ASSERT_EQ(find_binary_byte(fenced(std::string(size, '\x1B'))), std::string_view::npos);
  }
}

TEST_P(Kernel, FindsTheRunsThatAPlainSearchFinds) {
  using Runs = std::vector<std::pair<std::size_t, std::size_t>>;
  for (unsigned seed = 0; seed < 500; ++seed) {
    Samples samples(seed);
    const std::size_t least = samples.between(2, 64);
    const std::size_t size = seed % 4 == 0 ? 4096 * samples.between(1, 2) + samples.between(0, 130) - 65 : seed / 2;
    std::string text;
    Runs expected;
    while (text.size() < size) {
      const std::size_t wanted = samples.between(0, 1) == 0 ? least - samples.between(0, 1) : samples.between(0, 300);
      const std::size_t run = std::min(size - text.size(), wanted);
      if (run >= least) expected.emplace_back(text.size(), text.size() + run);
      text += std::string(run, 'a') + samples.text(1, " .\xE1");
    }
    Runs found;
    for_each_run(fenced(text.substr(0, size)), base64_digits, least,
                 [&](std::size_t begin, std::size_t end) { found.emplace_back(begin, end); });
    ASSERT_EQ(found, expected) << seed;
  }
}

TEST_P(Kernel, UndoesEscapesAtAnyOffset) {
  const std::vector<std::pair<std::string, std::string>> meanings = {
      {R"(\n)", "\n"},    {R"(\")", "\""},     {R"(\/)", "/"},     {R"(\b\f\r\t)", "\b\f\r\t"},
      {R"(\\n)", "\n"},   {R"(\\ )", R"(\ )"}, {R"(\q)", R"(\q)"}, {"\\\xEE", "\\\xEE"},
      {"\xDCn", "\xDCn"}, {R"(\u0041)", "A"},  {"%41", "A"},       {"%fF", "\xFF"},
      {"%4 ", "%4 "},     {"% ", "% "},        {"&lt;", "<"},      {"&#65;", "A"},
      {"&& ", "&& "},     {R"(%\n)", "%\n"},   {"&x ", "&x "},     {R"(%5Cn)", "\n"}};
  Unescaper unescaper;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    Samples samples(seed);
    std::string text;
    std::string expected;
    for (std::size_t count = samples.between(0, 20); count > 0; --count) {
      const auto& [written, meant] = meanings[samples.between(0, seed % 2 == 0 ? 3 : meanings.size() - 1)];
      const std::string gap = samples.text(samples.between(0, 1) * samples.between(0, 70));
      text += gap + written;
      expected += gap + meant;
    }
    const std::string end = samples.text(samples.between(0, 1), "\\%&x");
    ASSERT_EQ(unescaper.unescape(fenced(text + end)), expected + end) << text;
    ASSERT_EQ(unescaper.saw_escape(), text != expected);
  }
}

TEST_P(Kernel, FindsTheAnchorsThatAPlainSearchFinds) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Samples samples(seed);
    std::vector<std::string> literals(samples.between(1, 20));
    std::vector<AnchorSet::Anchor> anchors;
    std::string text = samples.text(seed % 10 == 0 ? 4000 : 0, "a!\xE1");
    for (std::string& literal : literals) {
      literal = samples.text(samples.between(3, anchors.size() % 4 == 0 ? 24 : 10), "a!\xE1");
      anchors.push_back({literal, anchors.size()});
      text += samples.text(samples.between(0, 20), "a!\xE1") + literal.substr(0, literal.size() - seed % 2);
    }
    std::vector<AnchorSet::Sighting> found;
    AnchorSet(anchors).find(fenced(text), found);
    std::size_t expected = 0;
    for (const std::string& literal : literals) {
      for (auto at = text.find(literal); at != std::string::npos; at = text.find(literal, at + 1)) ++expected;
    }
    ASSERT_EQ(found.size(), expected) << seed;
    ASSERT_TRUE(std::ranges::is_sorted(found, {}, &AnchorSet::Sighting::offset));
    for (const auto [offset, owner] : found) ASSERT_EQ(text.substr(offset, literals[owner].size()), literals[owner]);
  }
}

TEST_P(Kernel, FindsAKnownSecretOfAnyBytesAndSizeInALongText) {
  for (int byte = 1; byte < 256; ++byte) {
    Samples samples(byte);
    std::string secret = samples.text(samples.between(12, 60));
    secret[samples.between(0, secret.size() - 1)] = static_cast<char>(byte);
    const std::string text = samples.text(samples.between(300, 400), "ab ") + secret + samples.text(byte % 3, "ab ");
    EXPECT_EQ(masked(matcher_of({secret}), text), mask_slowly(text, {secret})) << byte;
  }
}

}  // namespace
}  // namespace penstock::redaction
