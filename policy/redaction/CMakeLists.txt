penstock_room(redaction USES penstock_base PkgConfig::re2)

# Built only on request, by scripts/scan-benchmark.
find_package(benchmark QUIET)
pkg_check_modules(vectorscan QUIET IMPORTED_TARGET libhs)
if(benchmark_FOUND AND vectorscan_FOUND)
  foreach(program IN ITEMS scan_benchmark count_findings)
    add_executable(${program} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/benchmarks/${program}.cpp)
    target_link_libraries(${program} PRIVATE penstock_redaction penstock_os)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
  target_link_libraries(scan_benchmark PRIVATE benchmark::benchmark PkgConfig::vectorscan)
endif()
