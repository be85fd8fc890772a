#include "proxy/console/site.hpp"

#include <fmt/format.h>

namespace penstock::console {
namespace {

constexpr std::pair<std::string_view, std::string_view> guarding_fields[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
     "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"}};

std::string_view type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

Status check_origin(const http::RequestHead& request, std::uint16_t port) {
  const std::string& host = request.stated_authority();
  const std::string suffix = port == 80 ? "" : fmt::format(":{}", port);
  if (host != "127.0.0.1" + suffix && host != "localhost" + suffix) {
    return Error{Reason::bad_request, "open the console at the address that it printed"};
  }
  const std::string own = "http://" + host;
  if (request.fields.find("Origin").value_or(own) == own) return {};
  return Error{Reason::bad_request, "only the console's own page may call it"};
}

}  // namespace

std::vector<server::Route> page_routes() {
  std::vector<server::Route> routes;
  for (const PageFile& file : page_files()) {
    const auto answer = [&file](const server::Call& /*call*/) {
      return server::Reply{200, std::string(file.text), type_of(file.path)};
    };
    routes.push_back({"GET", file.path == "/index.html" ? "/" : file.path, answer, {}, false});
  }
  return routes;
}

server::Front front_for(std::uint16_t port) {
  server::Front front{[port](const http::RequestHead& request) { return check_origin(request, port); }};
  for (const auto& [name, value] : guarding_fields) front.fields.add(name, value);
  return front;
}

}  // namespace penstock::console
