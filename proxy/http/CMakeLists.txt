penstock_room(http FOLDERS h1 USES penstock_net)
