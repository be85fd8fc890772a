penstock_room(http FOLDERS h1 h2 websocket USES penstock_net PkgConfig::nghttp2)
