#include "proxy/http/message.hpp"

namespace penstock::http {

std::string_view name_of(Version version) {
  if (version == Version::http_2) return "h2";
  return version == Version::http_1_0 ? "http/1.0" : "http/1.1";
}

bool RequestHead::is_idempotent() const {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "PUT" || method == "DELETE";
}

bool response_may_have_body(std::string_view method, int status) {
  if (status < 200 || status == 204 || status == 304 || method == "HEAD") return false;
  return method != "CONNECT" || status >= 300;
}

bool is_hop_by_hop(Field field) {
  return field.is("Connection") || field.is("Proxy-Connection") || field.is("Keep-Alive") || field.is("TE") ||
         field.is("Transfer-Encoding") || field.is("Upgrade") || field.is("HTTP2-Settings");
}

}  // namespace penstock::http
