penstock_room(approvals USES penstock_base)
