# penstock_room(NAME [USES target...])
#
# Makes the library penstock_NAME from the current folder and its subfolders, and the program NAME_test from the same
# folders under tests/.
function(penstock_room name)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" "USES")
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|allocator)\\.cpp$") # These belong to the program.
  list(FILTER sources EXCLUDE REGEX "/node_modules/")
  add_library(penstock_${name} STATIC ${sources})
  target_include_directories(penstock_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(penstock_${name} PUBLIC ${room_USES})
  if(PENSTOCK_PROFILE AND path MATCHES "${profiled_rooms}")
    target_compile_options(penstock_${name} PRIVATE ${profile_options} -Wno-error)
  endif()
  if(PENSTOCK_COVERAGE AND path MATCHES "^(policy|proxy/http)")
    # Unoptimised, the scanner would be too slow for the tests with large bodies.
    target_compile_options(penstock_${name} PRIVATE ${coverage_options} -O1)
  else()
    target_precompile_headers(penstock_${name} REUSE_FROM room_headers)
  endif()

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${path}/*.cpp)
  if(PENSTOCK_TESTS AND tests)
    add_executable(${name}_test ${tests})
    # Tests of any room write their policies as YAML.
    target_link_libraries(${name}_test PRIVATE penstock_${name} penstock_load penstock_lint GTest::gmock GTest::gtest_main)
    # Optimising test bodies would double their build time and gain nothing.
    target_compile_options(${name}_test PRIVATE -O0)
    target_precompile_headers(${name}_test REUSE_FROM test_headers)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()
