#pragma once

#include <cstdint>

#include "proxy/os/descriptor.hpp"

// How every penstock in a network namespace knows the consoles' ports, which no sandbox may reach. A console holds an
// abstract Unix socket that is named after its port, so the mark ends with it.
namespace penstock {

/// The mark lasts as long as the result.
Descriptor mark_console_port(std::uint16_t port);
bool is_console_port(std::uint16_t port);

}  // namespace penstock
