cmake_minimum_required(VERSION 3.25)
project(penstock VERSION 0.1.0 DESCRIPTION "An egress proxy for AI-agent sandboxes" LANGUAGES CXX)

option(PENSTOCK_TESTS "Build the tests" ON)
option(PENSTOCK_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(PENSTOCK_COVERAGE "Count the lines that run in policy/ and proxy/http/ (needs clang)" OFF)
option(PENSTOCK_WERROR "Treat warnings as errors" OFF)
set(PENSTOCK_SANITIZE "" CACHE STRING "A value for -fsanitize=")
set(PENSTOCK_PROFILE "" CACHE STRING "The step of scripts/profiled-build: generate or use")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/PrecompiledHeaders.cmake)
include(cmake/Rooms.cmake)

# A room may use only those before it.
foreach(room IN ITEMS
    policy/base proxy/os policy/redaction policy/rules policy/decide policy/yaml policy/protocols policy/load policy/lint
    policy/diff certs proxy/net proxy/tls proxy/dns proxy/http proxy/upstream proxy/audit/write proxy/audit/read proxy/limits
    proxy/credentials proxy/grants proxy/approvals proxy/redis proxy/telemetry proxy/pipeline proxy/protocols
    proxy/ingress proxy/admin proxy/server proxy/sandbox proxy/firewall proxy/console proxy/cli fuzz)
  add_subdirectory(${room} rooms/${room})
endforeach()

include(cmake/Install.cmake)
