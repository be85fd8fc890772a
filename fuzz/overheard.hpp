#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nghttp2/nghttp2.h>
#include <zlib.h>

#include "fuzz/second_opinion.hpp"
#include "fuzz/target.hpp"
#include "policy/base/text.hpp"

// What a peer received, read without the proxy's own code.
namespace penstock::fuzz {

struct Overheard {
  std::string method;  // WEBSOCKET for an upgrade.
  std::string target;
  std::vector<std::pair<std::string, std::string>> fields;  // Names are in lower case, and :authority is host.
  std::string body;
};

/// The start of a gzip body's text, even if the body was cut. Any other body as it is.
inline std::string unzipped(const std::vector<std::pair<std::string, std::string>>& fields, std::string body) {
  const auto says_gzip = [](const auto& field) {
    return equals_ignoring_case(field.first, "Content-Encoding") && field.second == "gzip";
  };
  if (std::ranges::none_of(fields, says_gzip)) return body;
  std::string text(16384, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(body.data()),
                  .avail_in = static_cast<uInt>(body.size()),
                  .next_out = reinterpret_cast<Bytef*>(text.data()),
                  .avail_out = static_cast<uInt>(text.size())};
  require(inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK, "no memory");
  inflate(&stream, Z_SYNC_FLUSH);
  text.resize(stream.total_out);
  inflateEnd(&stream);
  return text;
}

inline std::vector<Overheard> overhear_http_1(std::string_view bytes) {
  std::vector<Overheard> requests;
  while (!bytes.empty()) {
    SecondOpinion read(HTTP_REQUEST, bytes);
    require(read.fault.empty() && read.has_head, "an upstream got something that is not HTTP: " + printable(bytes));
    Overheard& request = requests.emplace_back(Overheard{read.method, read.target, read.fields, read.body});
    for (auto& field : request.fields) {
      field.first = lower_case(field.first);
      if (field.first == "upgrade") request.method = "WEBSOCKET";
    }
    if (!read.is_whole || request.method == "WEBSOCKET") break;
    bytes.remove_prefix(read.size);
  }
  return requests;
}

inline std::vector<Overheard> overhear_http_2(std::string_view bytes) {
  using Requests = std::map<std::int32_t, Overheard>;
  nghttp2_session_callbacks* on = nullptr;
  require(nghttp2_session_callbacks_new(&on) == 0, "no memory");
  nghttp2_session_callbacks_set_on_header_callback(
      on, [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_bytes, std::size_t name_size,
             const std::uint8_t* value_bytes, std::size_t value_size, std::uint8_t, void* requests) {
        Overheard& request = (*static_cast<Requests*>(requests))[frame->hd.stream_id];
        const std::string name(name_bytes, name_bytes + name_size);
        const std::string value(value_bytes, value_bytes + value_size);
        if (name == ":method") request.method = value;
        if (name == ":path") request.target = value;
        request.fields.emplace_back(name == ":authority" ? "host" : name, value);
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      on, [](nghttp2_session*, std::uint8_t, std::int32_t stream, const std::uint8_t* data, std::size_t size,
             void* requests) {
        (*static_cast<Requests*>(requests))[stream].body.append(data, data + size);
        return 0;
      });
  // A lax upstream is the one to fear.
  nghttp2_option* options = nullptr;
  require(nghttp2_option_new(&options) == 0, "no memory");
  nghttp2_option_set_no_http_messaging(options, 1);

  Requests by_stream;
  nghttp2_session* session = nullptr;
  require(nghttp2_session_server_new2(&session, on, &by_stream, options) == 0, "no memory");
  nghttp2_session_mem_recv(session, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  nghttp2_session_del(session);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(on);
  std::vector<Overheard> requests;
  requests.reserve(by_stream.size());
  for (auto& each : by_stream) requests.push_back(std::move(each.second));
  return requests;
}

inline std::vector<Overheard> overhear(std::string_view bytes) {
  return bytes.starts_with(NGHTTP2_CLIENT_MAGIC) ? overhear_http_2(bytes) : overhear_http_1(bytes);
}

}  // namespace penstock::fuzz
