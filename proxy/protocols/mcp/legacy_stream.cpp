#include "proxy/protocols/mcp/legacy_stream.hpp"

#include <map>
#include <mutex>

#include "policy/base/text.hpp"
#include "proxy/net/loop.hpp"

namespace penstock::pipeline {
namespace {

// A client that does not read its stream loses further refusals.
constexpr std::size_t max_pending = 32 * 1024;

}  // namespace

struct LegacyStream::Directory {
  struct Entry {
    const LegacyStream* stream;
    net::Loop* loop;
  };
  std::mutex mutex;
  std::map<std::string, Entry> streams;
};

LegacyStream::Directory& LegacyStream::directory() {
  static Directory all;
  return all;
}

// The URL may be relative, so only its end is sure to be in the POST. That end names the session.
std::string LegacyStream::key_of(std::string_view client, std::string_view url) {
  const std::size_t query = url.find('?');
  return std::string(client).append(" ").append(
      url.substr(query != std::string_view::npos ? query : url.rfind('/') + 1));
}

std::string_view LegacyStream::endpoint_in(std::string_view text) {
  std::string_view event, data;
  while (text.find('\n') != std::string_view::npos) {
    std::string_view value = trim(take_until(text, '\n'));
    if (value.empty() && !data.empty()) return event == "endpoint" ? data : "";
    const std::string_view name = take_until(value, ':');
    if (name == "event") event = trim(value);
    if (name == "data") data = trim(value);
  }
  return {};
}

bool LegacyStream::deliver(const std::string& key, const std::string& json) {
  const std::scoped_lock lock(directory().mutex);
  const auto found = directory().streams.find(key);
  if (found == directory().streams.end()) return false;
  found->second.loop->post([addressee = std::weak_ptr(found->second.stream->mailbox_), json] {
    const std::shared_ptr<Mailbox> mailbox = addressee.lock();
    if (!mailbox || mailbox->pending.size() > max_pending) return;
    mailbox->pending.append("event: message\ndata: ").append(json).append("\n\n");
    mailbox->arrived.notify();
  });
  return true;
}

LegacyStream::LegacyStream(std::string key) : key_(std::move(key)) {
  const std::scoped_lock lock(directory().mutex);
  directory().streams[key_] = {this, &net::Loop::current()};
}

LegacyStream::~LegacyStream() {
  const std::scoped_lock lock(directory().mutex);
  const auto found = directory().streams.find(key_);
  if (found != directory().streams.end() && found->second.stream == this) directory().streams.erase(found);
}

}  // namespace penstock::pipeline
