#pragma once

#include <string_view>
#include <vector>

#include "policy/protocols/model/request.hpp"
#include "policy/protocols/model/stand_ins.hpp"
#include "policy/redaction/matcher.hpp"

namespace penstock::protocols {

/// The edits that keep secrets in a call's body from the vendor. What a detector finds gets a stand-in, unless the
/// vendor has signed it. A known secret becomes stars, anywhere. Refuse the call if `findings.blocked()`.
std::vector<TextEdit> masks_for(std::string_view body, const ModelReading& reading, const redaction::Matcher& matcher,
                                redaction::Treatment treatment, StandIns& stand_ins, redaction::Findings& findings);

}  // namespace penstock::protocols
