#pragma once

#include "proxy/tls/stream.hpp"

namespace penstock::net {

/// Raw bytes have no framing, so only a reset keeps a cut stream from looking complete. Covers cancellation too.
struct ResetUnlessComplete {
  ~ResetUnlessComplete() {
    if (complete) return;
    client.wire().reset_on_close();
    upstream.wire().reset_on_close();
  }

  Stream& client;
  Stream& upstream;
  bool complete = false;
};

}  // namespace penstock::net
