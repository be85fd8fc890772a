#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include <sys/types.h>

#include "proxy/os/descriptor.hpp"

// Linux's mount calls, on descriptors. Each leaves errno set when it fails, and passes on the failure of an argument.
namespace penstock::sandbox {

/// Opens an absolute path as if `root` were `/`. No link is followed, so a command cannot redirect a mount with one.
Descriptor open_in(const Descriptor& root, const std::string& path);
/// The type and permission bits. 0 for a descriptor that is not open.
mode_t mode_of(const Descriptor& file);
bool is_mount_root(const Descriptor& file);

/// A detached copy of the mounts at and beneath a file, which shares no later mounts with the original.
Descriptor copy_tree(const Descriptor& source, std::uint64_t attributes = 0);
/// A new, detached file system. An option with an empty value is a flag.
Descriptor make_file_system(const char* type, std::initializer_list<std::pair<const char*, std::string>> options,
                            unsigned attributes);
/// Sets MOUNT_ATTR_ flags or a propagation type on a mount and all beneath it.
bool change_tree(const Descriptor& tree, std::uint64_t attributes, std::uint64_t propagation = 0);
bool attach(const Descriptor& tree, const Descriptor& target);

}  // namespace penstock::sandbox
