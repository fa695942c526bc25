# The Riffle of docker-compose.yml, which sets these variables.
engine: mysql
listen: "${LISTEN}"
metrics: "${METRICS}"

shards:
  - {name: s0, url: "mysql://app:${PASSWORD}@${SHARD0}/shop"}
  - {name: s1, url: "mysql://app:${PASSWORD}@${SHARD1}/shop"}
  - {name: s2, url: "mysql://app:${PASSWORD}@${SHARD2}/shop"}
  - {name: s3, url: "mysql://app:${PASSWORD}@${SHARD3}/shop"}

tables:
  - {name: users, key: id}
  - {name: orders, key: user_id, id: id}
  - {name: countries, reference: true}
