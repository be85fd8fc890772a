penstock_room(base USES Boost::headers fmt::fmt OpenSSL::Crypto PkgConfig::idn2)
