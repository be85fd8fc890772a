penstock_room(policy FOLDERS loader USES penstock_redaction PkgConfig::yaml PkgConfig::re2)
include(loader/presets.cmake)

# Built only on request, by scripts/policy-benchmark.
add_executable(policy_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/benchmarks/policy_benchmark.cpp)
target_link_libraries(policy_benchmark PRIVATE penstock_policy)
set_target_properties(policy_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
