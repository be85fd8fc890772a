penstock_room(credentials FOLDERS aws sources USES penstock_upstream)
