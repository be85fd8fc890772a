penstock_room(grants USES penstock_load)
