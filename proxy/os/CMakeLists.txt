penstock_room(os USES penstock_base)
