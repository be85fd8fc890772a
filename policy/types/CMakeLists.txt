penstock_room(types USES Boost::headers fmt::fmt OpenSSL::Crypto PkgConfig::idn2)
