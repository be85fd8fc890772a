penstock_room(certs USES penstock_types OpenSSL::SSL PkgConfig::sqlite)
