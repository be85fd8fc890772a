#pragma once

#include <optional>
#include <string_view>

#include "proxy/http/fields.hpp"

namespace penstock::http::codings {

/// `raw_deflate` has no name of its own: some peers send it as `deflate`, without the zlib wrapper.
enum class Coding { identity, gzip, deflate, raw_deflate, brotli, zstd };

/// The one coding that the fields of this name list, such as Content-Encoding. Nothing if it is unknown or there are
/// several. `aws-chunked` only frames the bytes, so on its own it counts as identity.
std::optional<Coding> coding_in(const Fields& fields, std::string_view name);

/// Leaves only the codings that can be decoded in a field such as Accept-Encoding. A field that has no other stays as
/// it was written.
void offer_only_readable(Fields& fields, std::string_view name);

}  // namespace penstock::http::codings
