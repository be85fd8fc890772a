# Runs while installing, when the prefix is known, with the variables that Install.cmake sets.
cmake_policy(VERSION 3.25)

foreach(directory IN ITEMS bindir datadir docdir mandir)
  cmake_path(ABSOLUTE_PATH ${directory} BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
endforeach()

function(install_text path text)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

execute_process(COMMAND "${program}" __manual OUTPUT_VARIABLE commands COMMAND_ERROR_IS_FATAL ANY)
file(READ "${source}/docs/penstock.1.in" page)
string(CONFIGURE "${page}" page @ONLY)
install_text("${mandir}/man1/penstock.1" "${page}")

file(READ "${source}/configs/penstock.service" unit)
string(REPLACE ExecStart=penstock "ExecStart=${bindir}/penstock" unit "${unit}")
install_text("${CMAKE_INSTALL_PREFIX}/lib/systemd/system/penstock.service" "${unit}")

# Debian's zsh reads another directory under /usr than under any other prefix.
file(READ "${source}/configs/completions/_penstock" completion)
if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
  install_text("${datadir}/zsh/vendor-completions/_penstock" "${completion}")
else()
  install_text("${datadir}/zsh/site-functions/_penstock" "${completion}")
endif()

# The docs link to ../configs.
file(RELATIVE_PATH configs "${docdir}" "${datadir}/penstock")
file(CREATE_LINK "${configs}" "$ENV{DESTDIR}${docdir}/configs" SYMBOLIC)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${docdir}/configs")
