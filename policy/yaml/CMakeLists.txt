penstock_room(yaml USES penstock_base PkgConfig::yaml PkgConfig::re2)
