penstock_room(http USES penstock_tls PkgConfig::nghttp2 PkgConfig::codings)

# Distributions backport these, so a version number does not tell.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::nghttp2)
check_cxx_symbol_exists(nghttp2_option_set_stream_reset_rate_limit nghttp2/nghttp2.h HAVE_RESET_RATE_LIMIT)
check_cxx_symbol_exists(nghttp2_option_set_max_continuations nghttp2/nghttp2.h HAVE_MAX_CONTINUATIONS)
set_property(SOURCE h2/session.cpp PROPERTY COMPILE_DEFINITIONS
  $<$<BOOL:${HAVE_RESET_RATE_LIMIT}>:HAVE_RESET_RATE_LIMIT> $<$<BOOL:${HAVE_MAX_CONTINUATIONS}>:HAVE_MAX_CONTINUATIONS>)
