#include "policy/redaction/decoders/unescaper.hpp"

#include <array>
#include <utility>

#include <gtest/gtest.h>

#include "tests/policy/redaction/allocations.hpp"
#include "tests/policy/redaction/samples.hpp"

namespace penstock::redaction {
namespace {

TEST(Unescaper, KnowsWhereEachByteWasWritten) {
  const std::array<std::pair<std::string, std::string>, 7> units = {{{"z", "z"},
                                                                     {std::string(150, 'z'), std::string(150, 'z')},
                                                                     {"%z", "%z"},
                                                                     {"%41", "A"},
                                                                     {R"(\n)", "\n"},
                                                                     {R"(\\u00e4)", "ä"},
                                                                     {"&lt;", "<"}}};
  Samples samples(1);
  std::string written, plain;
  std::vector<std::pair<Hit, Hit>> places;
  for (int count = 0; count < 3000; ++count) {
    const auto& [as_written, meaning] = units[samples.between(0, units.size() - 1)];
    places.emplace_back(Hit{written.size(), written.size() + as_written.size()},
                        Hit{plain.size(), plain.size() + meaning.size()});
    written += as_written;
    plain += meaning;
  }
  Unescaper unescaper;
  ASSERT_EQ(unescaper.unescape(written), plain);
  for (auto [in_written, hit] : places) {
    ASSERT_EQ(unescaper.to_plain(in_written.begin), hit.begin);
    unescaper.to_written(hit);
    ASSERT_EQ(hit.begin, in_written.begin);
    ASSERT_EQ(hit.end, in_written.end);
  }
}

TEST(Unescaper, NeedsLittleMemoryForThatInATextOfEscapes) {
  const std::string text = in_json(std::string(500'000, '\n'));
  Unescaper unescaper;
  const std::size_t size = unescaper.unescape(text).size();
  const std::ptrdiff_t before = allocations().bytes_in_use;
  Hit hit{size - 1, size, size};
  unescaper.to_written(hit);
  EXPECT_EQ(hit.begin, text.size() - 2);
  EXPECT_LT(allocations().bytes_in_use - before, std::ssize(text) / 2);
}

}  // namespace
}  // namespace penstock::redaction
