#pragma once

#include <boost/json/object.hpp>

namespace penstock::cli {

/// Prints one of the admin API's Approvals or Questions for a person. Nothing in it can steer the terminal or pass for
/// a label.
void print_approval(const boost::json::object& approval);

}  // namespace penstock::cli
