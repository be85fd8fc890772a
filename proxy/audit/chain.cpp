#include "proxy/audit/chain.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <fmt/core.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include "policy/types/encoding.hpp"
#include "policy/types/file.hpp"
#include "policy/types/text.hpp"

namespace penstock::audit {
namespace {

// How each line of format version 1 begins.
constexpr std::string_view opening = R"({"v":1,"seq":)";

// Only the end of a log is read: a little at first, and more if the last line is long.
constexpr std::size_t first_tail_size = std::size_t{64} << 10;
constexpr std::size_t max_tail_size = std::size_t{64} << 20;

std::string_view take_last_line(std::string_view& text) {
  const auto newline = text.rfind('\n');
  const auto line = text.substr(newline + 1);
  text = text.substr(0, newline == std::string_view::npos ? 0 : newline);
  return line;
}

std::optional<std::uint64_t> number_of(std::string_view line) {
  const auto comma = line.find(',', opening.size());
  if (!line.starts_with(opening) || comma == std::string_view::npos) return std::nullopt;
  return parse_unsigned(line.substr(opening.size(), comma - opening.size()));
}

// What a crash can leave of a line before its number: the first bytes, and zeros where a power cut lost the rest.
bool is_stub(std::string_view line) {
  line = line.substr(0, line.find('\0'));
  return opening.starts_with(line) || line.starts_with(opening);
}

// A torn line keeps the number that it would have had.
std::optional<std::uint64_t> number_of_last_line(std::string_view lines, bool is_whole_file) {
  std::uint64_t stubs = 0;
  for (; !lines.empty(); ++stubs) {
    const auto line = take_last_line(lines);
    if (const auto number = number_of(line)) return *number + stubs;
    if (!is_stub(line)) return std::nullopt;
  }
  return is_whole_file ? std::optional(stubs) : std::nullopt;
}

}  // namespace

Chain::Chain() : hasher_(EVP_MD_CTX_new(), EVP_MD_CTX_free) { previous_hash_.fill('0'); }

Result<Chain> Chain::start() {
  Chain chain;
  if (!chain.hasher_ || EVP_DigestInit_ex2(chain.hasher_.get(), EVP_sha256(), nullptr) != 1) {
    return Error{Reason::bad_configuration, "OpenSSL offers no SHA-256 for the audit log; check its configuration"};
  }
  return chain;
}

Result<Chain> Chain::resume(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return file_error("read the audit log", path);
  const auto file_size = static_cast<std::size_t>(status.st_size);
  auto chain = start();
  if (!chain || file_size == 0) return chain;

  for (std::size_t size = first_tail_size; size <= max_tail_size; size *= 4) {
    std::string tail(std::min(size, file_size), '\0');
    const auto offset = static_cast<off_t>(file_size - tail.size());
    if (::pread(file.get(), tail.data(), tail.size(), offset) != std::ssize(tail)) {
      return file_error("read the audit log", path);
    }
    std::string_view lines = tail;
    if (offset != 0) take_until(lines, '\n');
    if (lines.ends_with('\n')) lines.remove_suffix(1);
    if (const auto number = number_of_last_line(lines, offset == 0)) {
      chain->last_number_ = *number;
      chain->follows_torn_line_ = !tail.ends_with('\n');
      chain->link_to(take_last_line(lines));
      return chain;
    }
    if (offset == 0) break;
  }
  return Error{
      Reason::bad_configuration,
      fmt::format("{} does not end in an audit record of format version 1; move it away, or choose another audit.path",
                  path)};
}

void Chain::append_line(std::string& out, std::string_view members) {
  if (std::exchange(follows_torn_line_, false)) out += '\n';
  const std::size_t line_start = out.size();
  out += opening;
  out += std::to_string(++last_number_);
  out += ',';
  out += members;
  out += R"(,"prev":")";
  out.append(previous_hash_.data(), previous_hash_.size());
  out += "\"}";
  link_to(std::string_view(out).substr(line_start));
  out += '\n';
}

void Chain::link_to(std::string_view line) {
  std::array<char, 32> hash{};
  // start() has shown that the digest works, so only a lack of memory can fail here.
  if (EVP_DigestInit_ex2(hasher_.get(), nullptr, nullptr) != 1 ||
      EVP_DigestUpdate(hasher_.get(), line.data(), line.size()) != 1 ||
      EVP_DigestFinal_ex(hasher_.get(), reinterpret_cast<unsigned char*>(hash.data()), nullptr) != 1) {
    std::abort();
  }
  write_hex({hash.data(), hash.size()}, previous_hash_.data());
}

}  // namespace penstock::audit
