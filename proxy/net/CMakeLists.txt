penstock_room(net USES penstock_os Threads::Threads)
