#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "policy/base/encoding.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/redaction/scanner.hpp"

namespace penstock::redaction {

inline Matcher matcher_of(const std::vector<std::string>& secrets,
                          const DetectorChoice& choice = {.credentials = false}) {
  KnownSecrets known;
  for (const std::string& secret : secrets) EXPECT_TRUE(known.add(secret, Secret(secret)));
  known.set_detectors(*DetectorSet::compile(choice));
  return *known.matcher();
}

inline std::string stars(std::size_t count) { return std::string(count, '*'); }

inline std::string masked(const Matcher& matcher, std::string text) {
  Findings findings;
  matcher.mask(text, findings);
  return text;
}

inline std::string in_json(std::string_view text) {
  std::string quoted;
  append_json_string(quoted, text);
  return quoted.substr(1, quoted.size() - 2);
}

/// The plainest way to mask, which the real one must agree with.
inline std::string mask_slowly(const std::string& text, const std::vector<std::string>& secrets) {
  std::string masked = text;
  for (const std::string& secret : secrets) {
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      masked.replace(at, secret.size(), secret.size(), '*');
    }
  }
  return masked;
}

/// Seeded test data.
class Samples {
 public:
  explicit Samples(unsigned seed) : random_(seed) {}

  std::size_t between(std::size_t low, std::size_t high) { return low + random_() % (high - low + 1); }

  std::string text(std::size_t size, std::string_view alphabet = "abcdefghijklmnopqrstuvwxyz0123456789") {
    std::string result(size, ' ');
    for (char& c : result) c = alphabet[between(0, alphabet.size() - 1)];
    return result;
  }

  /// Cut from one string of few letters, so that they overlap, nest and repeat.
  std::vector<std::string> tangled_secrets(std::string_view alphabet) {
    const std::string base = text(60, alphabet);
    std::vector<std::string> secrets(between(1, 6));
    for (std::string& secret : secrets) secret = base.substr(between(0, 30), between(12, 30));
    secrets.push_back(base);
    return secrets;
  }

  /// Whole secrets, their starts and ends, and noise.
  std::string text_around(const std::vector<std::string>& secrets) {
    std::string result;
    for (std::size_t pieces = between(0, 10); pieces > 0; --pieces) {
      const std::string& secret = secrets[between(0, secrets.size() - 1)];
      const std::size_t split = between(0, secret.size());
      const std::vector<std::string> choices = {secret, secret.substr(0, split), secret.substr(split),
                                                text(between(0, 20), "ab \n\xFF*")};
      result += choices[between(0, choices.size() - 1)];
    }
    return result;
  }

 private:
  std::mt19937 random_;
};

/// A scanner, and all that it has given out.
struct Stream {
  Stream(const Matcher& matcher, Action action) : scanner(matcher, action) {}
  Stream(const Matcher& matcher, Treatment treatment, Scanner::Content content = Scanner::Content::as_treated)
      : scanner(matcher, treatment, content) {}

  void feed(std::string chunk, bool last = false) {
    const Scanner::Output output = scanner.feed(chunk, last);
    sent.append(output.released).append(output.front);
    cut = output.must_cut;
  }

  void feed_in_pieces(const std::string& text, Samples& samples, std::size_t max_piece) {
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t size = samples.between(0, max_piece);
      feed(text.substr(at, size));
      at += size;
    }
    feed("", true);
  }

  Scanner scanner;
  std::string sent;
  bool cut = false;
};

/// Under each action, a stream of the text comes to what the whole text does.
inline void expect_same_in_pieces(const Matcher& matcher, const std::string& text, Samples& samples) {
  const std::string whole = masked(matcher, text);
  const std::size_t max_piece = text.size() < 400 ? samples.between(1, 40) : samples.between(100, 3000);
  Stream stream(matcher, Treatment::text(Action::mask));
  stream.feed_in_pieces(text, samples, max_piece);
  EXPECT_EQ(stream.sent, whole);

  Stream blocked(matcher, Treatment::text(Action::block));
  blocked.feed_in_pieces(text, samples, max_piece);
  EXPECT_EQ(blocked.cut, whole != text);
  EXPECT_TRUE(whole.starts_with(blocked.sent));

  Stream logged(matcher, Treatment::text(Action::log));
  logged.feed_in_pieces(text, samples, max_piece);
  EXPECT_EQ(logged.sent, text);
  EXPECT_EQ(logged.scanner.findings().size(), stream.scanner.findings().size());
}

}  // namespace penstock::redaction
