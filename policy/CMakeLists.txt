penstock_room(policy FOLDERS loader USES penstock_redaction PkgConfig::yaml PkgConfig::re2)
include(loader/presets.cmake)
