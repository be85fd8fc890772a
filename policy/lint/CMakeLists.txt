penstock_room(lint USES penstock_protocols)
