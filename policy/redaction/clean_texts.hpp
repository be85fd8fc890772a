#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

namespace penstock::redaction {

/// Short texts in which a search has lately found nothing. Most header fields are the same in every request.
class CleanTexts {
 public:
  static constexpr std::size_t max_size = 174;

  struct Key {
    /// `kind` stands for all else that the search's result depends on.
    Key(std::string_view searched, std::uint64_t kind)
        : text(searched), hash(std::hash<std::string_view>()(searched) + kind) {}

    std::string_view text;  // At most `max_size` bytes.
    std::uint64_t hash;     // For one text, it differs with the kind.
  };

  /// The hash comes first, so that the time does not tell how much of another client's text was guessed.
  bool has(const Key& key) const {
    const Entry& entry = entries_[key.hash % entries_.size()];
    return entry.hash == key.hash && std::string_view(entry.text.data(), entry.size) == key.text;
  }

  void add(const Key& key) {
    Entry& entry = entries_[key.hash % entries_.size()];
    entry.hash = key.hash;
    entry.size = static_cast<std::uint16_t>(key.text.copy(entry.text.data(), max_size));
  }

 private:
  struct Entry {
    std::uint64_t hash;
    std::uint16_t size;
    std::array<char, max_size> text;
  };

  std::array<Entry, 256> entries_{};
};

}  // namespace penstock::redaction
