#include "proxy/redis/script.hpp"

#include <array>

#include <openssl/sha.h>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock::redis {
namespace {

// Lua's own spelling of a number keeps only 14 digits.
constexpr std::string_view prelude = R"(
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function whole(number) return string.format('%.0f', number) end
)";

}  // namespace

Script::Script(std::string_view body) : text_(std::string(prelude).append(body)) {
  std::array<char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text_.data()), text_.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  sha1_ = hex_encode({digest.data(), digest.size()});
}

std::uint64_t number_at(const Answer& answer, std::size_t index) {
  return index < answer.size() ? parse_unsigned(answer[index]).value_or(0) : 0;
}

}  // namespace penstock::redis
