#pragma once

#include <memory>
#include <optional>
#include <span>

#include "policy/base/secret.hpp"
#include "proxy/redis/script.hpp"
#include "proxy/upstream/connector.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming): hiredis names it.

namespace penstock::redis {

struct Reply {
  std::optional<std::string> error;  // The server's words.
  Answer answer;
};

/// RESP over a stream, on one Loop. hiredis only parses: its own connections would bypass the address check, and have
/// no TLS before 1.0. It has no time limits of its own.
class Connection {
 public:
  /// Holds every grant, with the largest labels.
  static constexpr std::size_t max_reply_size = std::size_t{512} << 20U;

  /// Connects, logs in and chooses the database. All that it is given must outlive the task.
  static net::Task<Result<Connection>> open(upstream::Connector& connector, const policy::Store& settings,
                                            const std::optional<Secret>& password);

  /// Only queues. With `whole`, the script's text goes in place of its hash.
  void write(const Call& call, bool whole);
  net::Task<Status> flush() { return stream_->flush(); }
  net::Task<Result<Reply>> read();

 private:
  explicit Connection(std::unique_ptr<net::Stream> stream);

  void write_words(std::span<const std::string_view> words);

  std::unique_ptr<net::Stream> stream_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace penstock::redis
