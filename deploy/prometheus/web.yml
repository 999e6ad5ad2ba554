# Prometheus does not start until this is a bcrypt hash. With no user at all, it would let anyone in.
basic_auth_users:
  echelon: REPLACE_WITH_A_BCRYPT_HASH
