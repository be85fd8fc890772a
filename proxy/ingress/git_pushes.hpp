#pragma once

#include "proxy/pipeline/arrival.hpp"

// Which clients have begun a git push to which hosts, for every worker. It is only a hint: an error in it changes no
// more than the HTTP version of a client that offers both.
namespace penstock::ingress {

void note_push(const pipeline::Arrival& arrival);
bool may_be_pushing(const pipeline::Arrival& arrival);

}  // namespace penstock::ingress
