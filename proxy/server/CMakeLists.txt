penstock_room(server USES penstock_policy penstock_certs)
