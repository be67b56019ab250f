nats:
  url: tls://n1:4222, tls://n2:4222, tls://n3:4222
  monitor: ["https://n1:8222", "https://n2:8222", "https://n3:8222"]
  replicas: 3
  tlsca: tls/ca.pem
  user: lockstep
  password: "${LOCKSTEP_NATS_PASSWORD}"
users:
  app: {password: "${APP_PASSWORD}"} # for the gateway and the console
gateway:
  listen: ${GATEWAY}
  tls: {cert: tls/cert.pem, key: tls/key.pem}
shards:
  a: {dsn: "${A_DSN}"}
  b: {dsn: "${B_DSN}"}
