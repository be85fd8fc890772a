penstock_room(operations USES penstock_policy)
