#include "policy/base/formats.hpp"

#include <array>
#include <ctime>

#include "policy/base/encoding.hpp"
#include "policy/base/text.hpp"

namespace penstock {

void append_form_field(std::string& form, std::string_view name, std::string_view value) {
  if (!form.empty()) form += '&';
  form.append(percent_encode(name)).append("=").append(percent_encode(value));
}

std::string format_iso_time(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

std::optional<WallTime> parse_iso_time(std::string_view text) {
  const std::string copy = upper_case(text);
  std::tm parts{};
  const char* rest = ::strptime(copy.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr || parts.tm_year < 70 || parts.tm_year > 300) return std::nullopt;
  std::chrono::nanoseconds fraction{};
  if (*rest == '.') {
    std::chrono::nanoseconds unit = std::chrono::seconds(1);
    for (++rest; is_digit(*rest); ++rest) fraction += (unit /= 10) * (*rest - '0');
  }
  std::tm zone{};
  if (::strptime(rest, "%z", &zone) != copy.c_str() + copy.size()) return std::nullopt;
  return std::chrono::system_clock::from_time_t(::timegm(&parts) - zone.tm_gmtoff) + fraction;
}

}  // namespace penstock
