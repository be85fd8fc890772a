#include "proxy/http/websocket/frame.hpp"

#include <algorithm>

namespace penstock::http::websocket {

void MaskingKey::apply(std::span<char> payload) {
  // Compilers vectorise a block of fixed size.
  std::array<char, 32> block{};
  for (std::size_t i = 0; i < block.size(); ++i) block[i] = bytes[i % bytes.size()];
  for (; payload.size() >= block.size(); payload = payload.subspan(block.size())) {
    for (std::size_t i = 0; i < block.size(); ++i) payload[i] = static_cast<char>(payload[i] ^ block[i]);
  }
  for (std::size_t i = 0; i < payload.size(); ++i) payload[i] = static_cast<char>(payload[i] ^ block[i]);
  std::rotate(bytes.begin(), bytes.begin() + payload.size() % bytes.size(), bytes.end());
}

}  // namespace penstock::http::websocket
