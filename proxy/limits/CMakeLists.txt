penstock_room(limits USES penstock_net penstock_rules)
