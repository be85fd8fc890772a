#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <http_parser.h>
#include <strings.h>

namespace penstock::fuzz {

/// The first HTTP/1 message in some bytes, as Node.js's http-parser reads it. That shares no code with the proxy.
struct SecondOpinion {
  SecondOpinion(http_parser_type type, std::string_view bytes);

  bool has_head = false;
  bool is_whole = false;
  std::size_t size = 0;  // Of a whole message.
  std::string fault;     // Empty if the bytes only stop short.
  std::string method;
  std::string target;
  std::vector<std::pair<std::string, std::string>> fields;  // With the trailers.
  std::string body;

 private:
  static SecondOpinion& of(http_parser* parser) { return *static_cast<SecondOpinion*>(parser->data); }
  static http_parser_settings callbacks();
};

inline http_parser_settings SecondOpinion::callbacks() {
  // The bytes are given in one piece, so each callback has a whole item.
  http_parser_settings on{};
  on.on_url = [](http_parser* parser, const char* text, std::size_t count) {
    of(parser).target.assign(text, count);
    return 0;
  };
  on.on_header_field = [](http_parser* parser, const char* text, std::size_t count) {
    auto& fields = of(parser).fields;
    fields.emplace_back(std::string(text, count), "");
    // It takes any name that only starts so for Transfer-Encoding, and then refuses the message.
    parser->uses_transfer_encoding = std::ranges::any_of(
        fields, [](const auto& field) { return ::strcasecmp(field.first.c_str(), "Transfer-Encoding") == 0; });
    return 0;
  };
  on.on_header_value = [](http_parser* parser, const char* text, std::size_t count) {
    of(parser).fields.back().second.append(text, count);
    return 0;
  };
  on.on_headers_complete = [](http_parser* parser) {
    of(parser).has_head = true;
    // It leaves RFC 9112 6.3's first rule to its caller.
    const unsigned status = parser->type == HTTP_RESPONSE ? parser->status_code : 200U;
    return status < 200 || status == 204 || status == 304 ? 1 : 0;
  };
  on.on_body = [](http_parser* parser, const char* text, std::size_t count) {
    of(parser).body.append(text, count);
    return 0;
  };
  on.on_message_complete = [](http_parser* parser) {
    of(parser).is_whole = true;
    http_parser_pause(parser, 1);
    return 0;
  };
  return on;
}

inline SecondOpinion::SecondOpinion(http_parser_type type, std::string_view bytes) {
  static const http_parser_settings on = callbacks();
  http_parser parser{};
  http_parser_init(&parser, type);
  parser.data = this;
  // It knows a fixed list of methods, of which only CONNECT changes the framing.
  if (type == HTTP_REQUEST) method = bytes.substr(0, bytes.find_first_of(" \r\n"));
  if (type == HTTP_REQUEST && method != "CONNECT") {
    http_parser_execute(&parser, &on, "POST", 4);
    size = method.size();
  }
  if (size < bytes.size()) size += http_parser_execute(&parser, &on, bytes.data() + size, bytes.size() - size);
  const auto error = static_cast<http_errno>(parser.http_errno);
  if (error != HPE_OK && error != HPE_PAUSED) fault = http_errno_name(error);
  if (error == HPE_OK && has_head) http_parser_execute(&parser, &on, nullptr, 0);  // The connection ends.
}

}  // namespace penstock::fuzz
