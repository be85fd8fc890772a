penstock_room(sandbox FOLDERS files mounts project runs
  USES penstock_pipeline penstock_credentials penstock_net penstock_certs penstock_policy PkgConfig::seccomp)
