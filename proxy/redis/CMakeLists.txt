penstock_room(redis USES penstock_limits penstock_grants penstock_upstream PkgConfig::hiredis)
