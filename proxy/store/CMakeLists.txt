penstock_room(store USES penstock_limits penstock_grants penstock_upstream PkgConfig::hiredis)
