penstock_room(store USES penstock_limits penstock_grants penstock_credentials PkgConfig::hiredis)
