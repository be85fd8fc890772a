penstock_room(diff USES penstock_protocols)
