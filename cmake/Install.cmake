# What `cmake --install` installs, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)

install(TARGETS penstock)
install(FILES configs/completions/penstock.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME penstock)
install(FILES configs/completions/penstock.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# Laid out as in the source tree, so that the docs' links hold.
install(FILES CHANGELOG.md LICENSE README.md SECURITY.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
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

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The penstock project")
set(CPACK_PACKAGE_DESCRIPTION "It lets each tool reach only the hosts, methods and paths that a policy lists,
adds credentials so that the sandbox never holds a key, masks secrets, limits
rates, and writes a chained audit log.")
set(CPACK_STRIP_FILES ON)
# So that the installed files name /usr, and not the directory that they are staged in.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `firewall` executes nft, which reads netbase's /etc/protocols. A gateway's firewall also executes ip.
# A rule's time zone is read from tzdata.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, netbase, nftables, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS iproute2)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "iptables, redis-server")
include(CPack)
