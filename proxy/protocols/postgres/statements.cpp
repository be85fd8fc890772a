#include "proxy/protocols/postgres/statements.hpp"

#include <algorithm>
#include <utility>

#include "policy/base/json.hpp"

namespace penstock::pipeline::postgres {
namespace {

constexpr std::size_t size_of_an_item = 32;

}  // namespace

void Statements::take(char type, std::string_view piece, bool is_last) {
  if (type != 'Q' && type != 'P') return;
  if (!std::exchange(is_open_, !is_last)) {
    ++count_;
    strings_seen_ = 0;
    if (size_ < max_size_) texts_.emplace_back();
    if (size_ < max_size_) size_ += size_of_an_item;
  }
  // A Parse message has the statement's name first.
  for (const int wanted = type == 'P' ? 1 : 0; texts_.size() == count_ && strings_seen_ <= wanted && !piece.empty();) {
    const std::size_t end = std::min(piece.find('\0'), piece.size());
    if (strings_seen_ == wanted) {
      const std::size_t room = max_size_ + margin_ - std::min(size_, max_size_ + margin_);
      texts_.back() += piece.substr(0, std::min(end, room));
      size_ += std::min(end, room);
    }
    if (end == piece.size()) break;
    ++strings_seen_;
    piece.remove_prefix(end + 1);
  }
}

std::string Statements::json(const redaction::Matcher& secrets) const {
  boost::json::array texts;
  const std::size_t excess = size_ - std::min(size_, max_size_);
  for (const std::string& text : texts_) {
    std::string masked = secrets.masked_for_log(text);
    if (&text == &texts_.back()) masked.resize(masked.size() - std::min(masked.size(), excess));
    texts.emplace_back(as_json_text(masked));
  }
  boost::json::object json{{"count", count_}, {"texts", std::move(texts)}};
  if (excess > 0 || texts_.size() < count_) json["truncated"] = true;
  return to_json(json);
}

}  // namespace penstock::pipeline::postgres
