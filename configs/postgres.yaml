# Four Postgres shards. Run it with: PASSWORD=... riffle serve --config configs/postgres.yaml
# Every key is described in docs/config.md.
engine: postgres
listen: 127.0.0.1:6432
metrics: 127.0.0.1:9432

shards: # the 1,024 slots are split evenly, in this order
  - {name: s0, url: "postgres://app:${PASSWORD}@db0:5432/shop"}
  - {name: s1, url: "postgres://app:${PASSWORD}@db1:5432/shop"}
  - {name: s2, url: "postgres://app:${PASSWORD}@db2:5432/shop"}
  - {name: s3, url: "postgres://app:${PASSWORD}@db3:5432/shop"}

tables: # a table that is not listed lives on the first shard
  - {name: users, key: id}                       # placed by the slot bits of id
  - {name: orders, key: user_id, id: id}         # lies with its user, and its own id carries the slot too
  - {name: events, key: device, placement: hash} # any integer, uuid or text key
  - {name: countries, reference: true}           # a full copy on every shard

memory: 256MiB
pool: {size: 32, wait: 30s}
cursor: {ttl: 15m, max_page_size: 10000}
