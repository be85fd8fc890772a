penstock_room(tls USES penstock_net OpenSSL::SSL)
