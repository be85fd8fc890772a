penstock_room(firewall USES penstock_rules penstock_os)
