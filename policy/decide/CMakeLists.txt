penstock_room(decide USES penstock_rules)
