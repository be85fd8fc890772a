penstock_room(rules USES penstock_redaction ${CCTZ_LIBRARY})
