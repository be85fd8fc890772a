penstock_room(reports USES penstock_audit penstock_policy PkgConfig::re2)
