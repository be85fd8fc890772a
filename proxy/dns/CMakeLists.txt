penstock_room(dns USES penstock_tls penstock_rules PkgConfig::cares)
