penstock_room(sandbox USES penstock_pipeline penstock_credentials penstock_net penstock_certs penstock_policy
              PkgConfig::seccomp)
