# Nearly every file parses the same library headers, which would otherwise be a third of the build time. Sources still
# include what they use: the linter reads them without these.

set(common_headers
  <algorithm> <any> <array> <bitset> <chrono> <coroutine> <deque> <functional> <list> <map> <memory> <mutex> <optional>
  <ranges> <set> <shared_mutex> <span> <string> <unordered_map> <variant> <vector>
  <boost/intrusive/list.hpp> <boost/intrusive/set.hpp> <boost/system/result.hpp> <fmt/format.h>)

function(precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE Boost::headers fmt::fmt)
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

precompile(room_headers ${common_headers})
if(PENSTOCK_TESTS)
  precompile(test_headers ${common_headers} <filesystem> <fstream> <gmock/gmock.h> <gtest/gtest.h>)
  target_link_libraries(test_headers PRIVATE GTest::gmock)
  target_compile_options(test_headers PRIVATE -O0)
endif()
