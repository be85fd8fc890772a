# Compiler and linker settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-Og -g1")

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let every checkout share the cached objects. The rest spares each file a pass of the preprocessor
  # and a hash of the precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_DEPEND=1 CCACHE_INODECACHE=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# A precompiled header serves only files that have its options, and some libraries bring this one.
add_compile_options(-pthread)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp") # Or ccache could not reuse it.
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(PENSTOCK_WERROR)
  add_compile_options(-Werror)
endif()

add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(PENSTOCK_SANITIZE)
  add_compile_options(-fsanitize=${PENSTOCK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PENSTOCK_SANITIZE})
  if(PENSTOCK_SANITIZE MATCHES undefined)
    add_link_options(-no-pie) # Relocating UBSan's tables would take half of each start, and the tests start thousands.
  endif()
else()
  add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection
                      "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=3>")
  add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack)
endif()
if(PENSTOCK_COVERAGE)
  # With clang, since the gcov of g++ 12 leaves out the body of every coroutine. The counts are kept in a mapped file
  # whose path is built in, so they survive a kill, _exit, a change of namespace and an emptied environment.
  set(coverage_options -fprofile-instr-generate=${PROJECT_BINARY_DIR}/counts/%m.profraw -fprofile-continuous
                       -fprofile-update=atomic -fcoverage-mapping)
  add_compile_options(-O0 -g0)
  add_link_options(${coverage_options})
endif()
# The rooms that every request passes through.
set(profiled_rooms
    "^(policy/(base|redaction|rules|decide)|proxy/(net|tls|http|upstream|audit/write|limits|credentials|pipeline|ingress))$")
if(PENSTOCK_PROFILE STREQUAL generate)
  set(profile_options -fprofile-generate)
  add_link_options(-fprofile-generate)
elseif(PENSTOCK_PROFILE STREQUAL use)
  # Code that the training never ran is optimised as usual, not for size. Threads lose a few counts.
  set(profile_options -fprofile-use -fprofile-partial-training -fprofile-correction -Wno-missing-profile -flto)
  add_link_options(-flto=auto -Wno-odr) # g++ numbers the fields of one coroutine's frame differently in each file.
endif()
if(PENSTOCK_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
