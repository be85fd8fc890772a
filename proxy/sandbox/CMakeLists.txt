penstock_room(sandbox USES penstock_pipeline penstock_certs penstock_load PkgConfig::seccomp)
