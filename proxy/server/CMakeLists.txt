penstock_room(server USES penstock_ingress penstock_protocol_checks penstock_redis penstock_admin penstock_load penstock_lint
              penstock_telemetry)
set_source_files_properties(settings/replica.cpp PROPERTIES COMPILE_DEFINITIONS PENSTOCK_VERSION="${PROJECT_VERSION}")

# Built only on request, by scripts/pressure.
add_executable(grants_benchmark EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/benchmarks/grants_benchmark.cpp)
target_link_libraries(grants_benchmark PRIVATE penstock_credentials penstock_grants)
set_target_properties(grants_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
