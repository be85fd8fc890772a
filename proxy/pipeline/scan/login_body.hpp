#pragma once

#include <string>

#include "proxy/http/body.hpp"
#include "proxy/http/message.hpp"
#include "proxy/pipeline/scan/secret_filter.hpp"

namespace penstock::pipeline {

/// Whether the head is that of a request in which a client may present a token of its own: a small form, or a small
/// JSON body for a path that is about logging in.
bool may_hold_a_login(const http::RequestHead& request);

/// Filters such a body whole. A token in its protocol's own field is treated as one in Authorization is. Borrows
/// everything.
class LoginBody final : public http::Source {
 public:
  LoginBody(http::Source& source, const http::RequestHead& request, SecretFilter& filter, Content content,
            const Host& host)
      : source_(source), request_(request), filter_(filter), content_(content), host_(host) {}

  net::Task<Result<http::Chunk>> read() override;

 private:
  Status scan();

  http::Source& source_;
  const http::RequestHead& request_;
  SecretFilter& filter_;
  Content content_;
  const Host& host_;
  std::string text_;
};

}  // namespace penstock::pipeline
