#pragma once

struct x509_store_st;

namespace penstock::net {

/// Makes the store fall back on the system's roots. They are read when first needed, since parsing a bundle takes
/// longer than all the rest of starting.
void trust_system_roots(x509_store_st* store);

}  // namespace penstock::net
