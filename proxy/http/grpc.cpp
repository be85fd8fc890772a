#include "proxy/http/grpc.hpp"

#include <algorithm>

namespace penstock::http {

bool is_grpc(const Head& head) {
  constexpr std::string_view family = "application/grpc";
  const std::string_view type = head.fields.find("Content-Type").value_or("");
  return equals_ignoring_case(type.substr(0, family.size()), family) &&
         !type.substr(family.size()).starts_with("-web-text");
}

void GrpcFraming::advance(std::string_view bytes) {
  constexpr int prefix_size = 5;  // A flag, then the length.
  while (!bytes.empty()) {
    std::size_t used = 1;
    if (prefix_read_ == 0 && remaining_ > 0) {
      used = std::min<std::size_t>(remaining_, bytes.size());
      remaining_ -= static_cast<std::uint32_t>(used);
    } else {
      remaining_ = remaining_ << 8U | static_cast<unsigned char>(bytes.front());  // The flag is shifted out.
      prefix_read_ = (prefix_read_ + 1) % prefix_size;
    }
    bytes.remove_prefix(used);
  }
}

}  // namespace penstock::http
