penstock_room(limits USES penstock_policy)
