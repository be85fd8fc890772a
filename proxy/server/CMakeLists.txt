penstock_room(server FOLDERS admin service USES penstock_ingress penstock_store)
