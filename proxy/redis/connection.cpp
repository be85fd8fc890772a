#include "proxy/redis/connection.hpp"

#include <fmt/format.h>
#include <hiredis.h>

#include "policy/base/text.hpp"

namespace penstock::redis {
namespace {

Error failure(std::string why) { return {Reason::store_unavailable, std::move(why)}; }

std::string text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str == nullptr ? std::string() : std::string(reply.str, reply.len);
}

Reply copy_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_ERROR) return {printable(text_of(reply)), {}};
  if (reply.type != REDIS_REPLY_ARRAY) return {std::nullopt, {text_of(reply)}};
  Reply copy;
  for (const redisReply* element : std::span(reply.element, reply.elements)) copy.answer.push_back(text_of(*element));
  return copy;
}

}  // namespace

Connection::Connection(std::unique_ptr<net::Stream> stream)
    : stream_(std::move(stream)), reader_(redisReaderCreate(), redisReaderFree) {}

net::Task<Result<Connection>> Connection::open(upstream::Connector& connector, const policy::Store& settings,
                                               const std::optional<Secret>& password) {
  Result<upstream::Connection> reached = co_await connector.connect_to_service(settings.authority, settings.tls, false);
  if (!reached) co_return reached.error();
  Connection connection(std::move(reached->stream));
  if (!connection.reader_) co_return failure("memory is short");

  const std::string database = std::to_string(settings.database);
  std::vector<std::vector<std::string_view>> greetings;
  if (password) {
    greetings.push_back(
        {"AUTH", settings.user.empty() ? std::string_view("default") : settings.user, password->reveal()});
  }
  if (settings.database != 0) greetings.push_back({"SELECT", database});
  greetings.push_back({"PING"});
  for (const auto& words : greetings) connection.write_words(words);
  const Status sent = co_await connection.flush();
  if (!sent) co_return sent.error();
  for (const auto& words : greetings) {
    const Result<Reply> reply = co_await connection.read();
    if (!reply) co_return reply.error();
    if (reply->error) co_return failure(fmt::format("it refused {}: {}", words.front(), *reply->error));
  }
  co_return std::move(connection);
}

void Connection::write(const Call& call, bool whole) {
  const std::string key_count = std::to_string(call.keys.size());
  std::vector<std::string_view> words = {whole ? "EVAL" : "EVALSHA", whole ? call.script->text() : call.script->sha1(),
                                         key_count};
  words.insert(words.end(), call.keys.begin(), call.keys.end());
  words.insert(words.end(), call.arguments.begin(), call.arguments.end());
  write_words(words);
}

void Connection::write_words(std::span<const std::string_view> words) {
  stream_->write(fmt::format("*{}\r\n", words.size()));
  for (const std::string_view word : words) {
    stream_->write(fmt::format("${}\r\n", word.size()));
    if (!word.empty()) stream_->write(word);
    stream_->write("\r\n");
  }
}

net::Task<Result<Reply>> Connection::read() {
  for (std::size_t size = 0; size <= max_reply_size;) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) co_return failure("it does not speak RESP");
    if (parsed != nullptr) {
      const std::unique_ptr<void, void (*)(void*)> owned(parsed, freeReplyObject);
      co_return copy_of(*static_cast<const redisReply*>(parsed));
    }
    const net::Input outcome = co_await stream_->fill();
    if (outcome != net::Input::data) co_return failure("the connection ended");
    const std::span<char> bytes = stream_->input().take(stream_->input().size());
    size += bytes.size();
    if (redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK) co_return failure("memory is short");
  }
  co_return failure("its reply is too large");
}

}  // namespace penstock::redis
