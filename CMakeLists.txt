cmake_minimum_required(VERSION 3.25)
project(penstock VERSION 0.1.0 DESCRIPTION "An egress proxy for AI-agent sandboxes" LANGUAGES CXX)

option(PENSTOCK_TESTS "Build the tests" ON)
option(PENSTOCK_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(PENSTOCK_COVERAGE "Count the lines that run in policy/ and proxy/http/ (needs clang)" OFF)
option(PENSTOCK_WERROR "Treat warnings as errors" OFF)
set(PENSTOCK_SANITIZE "" CACHE STRING "A value for -fsanitize=")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/PrecompiledHeaders.cmake)
include(cmake/Rooms.cmake)

# A room may use only those before it.
foreach(room IN ITEMS
    policy/types policy/redaction policy policy/operations certs
    proxy/net proxy/http proxy/upstream proxy/audit proxy/reports proxy/limits proxy/credentials proxy/grants
    proxy/approvals proxy/store proxy/pipeline proxy/ingress proxy/server proxy/sandbox proxy/cli fuzz)
  add_subdirectory(${room} rooms/${room})
endforeach()

include(cmake/Install.cmake)
