#include "proxy/upstream/parent.hpp"

#include <fmt/format.h>

#include "proxy/http/h1/reader.hpp"

namespace penstock::upstream {

Error Parent::failure(std::string_view what) const {
  return {Reason::connect_failed, fmt::format("the parent proxy {} {}", settings.authority.to_string(), what)};
}

net::Task<Status> Parent::open_tunnel(net::Stream& stream, Authority destination) const {
  const std::string target = destination.to_string();
  stream.write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", target));
  if (basic_login) {
    stream.write("Proxy-Authorization: Basic ");
    stream.write(basic_login->reveal());
    stream.write("\r\n");
  }
  stream.write("\r\n");
  if (const Status sent = co_await stream.flush(); !sent) co_return failure("went away: " + stream.failure());

  int status = 0;
  while (status < 200) {
    const Result<std::string_view> text = co_await http::h1::read_head_text(stream);
    if (!text) co_return failure("gave no answer to CONNECT: " + text.error().message);
    const auto answer = http::h1::parse_response(*text, "CONNECT");
    if (!answer) co_return failure("gave a malformed answer to CONNECT: " + answer.error().message);
    status = answer->head.status;
  }
  if (status < 300) co_return Status();
  // The parent's own words stay out: they could repeat the login. So does the address that it was given.
  co_return failure(
      fmt::format("refused CONNECT with status {}{}", status, status == 407 ? "; check upstream.proxy.auth" : ""));
}

}  // namespace penstock::upstream
