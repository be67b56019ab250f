nats:
  url: nats://127.0.0.1:4222
  monitor: http://127.0.0.1:8222
  user: lockstep
  password: "${LOCKSTEP_NATS_PASSWORD}"
shards:
  a: {dsn: "${A_DSN}", sole_writer: true}
  b: {dsn: "${B_DSN}", sole_writer: true}
