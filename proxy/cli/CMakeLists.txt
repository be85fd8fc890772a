penstock_room(cli USES penstock_console penstock_diff penstock_firewall penstock_server CLI11::CLI11)

add_executable(penstock main.cpp)
if(NOT PENSTOCK_SANITIZE) # A sanitizer has its own operator new.
  target_sources(penstock PRIVATE allocator.cpp)
endif()
target_link_libraries(penstock PRIVATE penstock_cli)
target_compile_definitions(penstock PRIVATE PENSTOCK_VERSION="${PROJECT_VERSION}")
