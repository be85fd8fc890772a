penstock_room(ingress FOLDERS dns USES penstock_pipeline penstock_certs)
