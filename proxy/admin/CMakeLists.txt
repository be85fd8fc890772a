penstock_room(admin USES penstock_pipeline)
