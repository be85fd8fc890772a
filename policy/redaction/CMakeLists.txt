penstock_room(redaction USES penstock_types)
