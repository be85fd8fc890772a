penstock_room(net USES penstock_types OpenSSL::SSL PkgConfig::cares Threads::Threads)
