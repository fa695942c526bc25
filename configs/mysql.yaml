# Two MySQL or MariaDB shards of unequal size, with Snowflake ids and a second login.
# Run it with: PASSWORD=... REPORTS_PASSWORD=... riffle serve --config configs/mysql.yaml
engine: mysql
listen: 127.0.0.1:6033

shards: # the database has the same name on every shard
  - {name: large, slots: 0-767, url: "mysql://app:${PASSWORD}@db0:3306/shop"}
  - {name: small, slots: 768-1023, url: "mysql://app:${PASSWORD}@db1:3306/shop"}

# These ids exceed 2^53: JavaScript clients must read them as strings or BigInts.
ids: {layout: "slot:10,time:41,worker:5,seq:7", epoch: 2024-01-01}

tables:
  - {name: users, key: id}
  - {name: orders, key: user_id, id: id}
  - {name: countries, reference: true}

users: # each reaches the shards as itself, so it must exist there with this password
  - {name: reports, password: "${REPORTS_PASSWORD}"}
