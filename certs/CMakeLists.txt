penstock_room(certs USES penstock_os OpenSSL::SSL PkgConfig::sqlite)
