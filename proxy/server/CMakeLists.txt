penstock_room(server USES penstock_ingress)
