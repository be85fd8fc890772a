penstock_room(audit USES penstock_types Threads::Threads)
