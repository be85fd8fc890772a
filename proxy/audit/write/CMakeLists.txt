penstock_room(audit_write USES penstock_os Threads::Threads)
