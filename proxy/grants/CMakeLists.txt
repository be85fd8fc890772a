penstock_room(grants USES penstock_load)

# Built only on request, by scripts/policy-benchmark.
add_executable(fleet_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/benchmarks/fleet_benchmark.cpp)
target_link_libraries(fleet_benchmark PRIVATE penstock_grants)
set_target_properties(fleet_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
