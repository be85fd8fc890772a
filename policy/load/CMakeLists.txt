penstock_room(load USES penstock_protocols penstock_os)
include(presets.cmake)

# Built only on request, by scripts/policy-benchmark.
add_executable(policy_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/benchmarks/policy_benchmark.cpp)
target_link_libraries(policy_benchmark PRIVATE penstock_load penstock_lint)
set_target_properties(policy_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
