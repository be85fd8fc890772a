# What `cmake --install` installs. scripts/release packs the same files.
include(GNUInstallDirs)

install(TARGETS penstock)
install(FILES configs/completions/penstock.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME penstock)
install(FILES configs/completions/penstock.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# Laid out as in the source tree, so that the docs' links hold.
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md SECURITY.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright) # Debian's name for it.
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN *.in EXCLUDE)
install(DIRECTORY configs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/penstock
  PATTERN completions EXCLUDE PATTERN __pycache__ EXCLUDE PATTERN penstock.service EXCLUDE
  PATTERN alerts.test.yaml EXCLUDE)

install(CODE "
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(program [[$<TARGET_FILE:penstock>]])
  set(version [[${PROJECT_VERSION}]])
  set(bindir [[${CMAKE_INSTALL_BINDIR}]])
  set(datadir [[${CMAKE_INSTALL_DATADIR}]])
  set(docdir [[${CMAKE_INSTALL_DOCDIR}]])
  set(mandir [[${CMAKE_INSTALL_MANDIR}]])")
install(SCRIPT cmake/InstallForPrefix.cmake)
