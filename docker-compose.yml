# Four Postgres shards with sample data, Riffle, Prometheus and Grafana, for trying Riffle out:
#
#   docker compose up --build                    psql postgres://app:secret@127.0.0.1:6432/shop
#   docker compose --profile mysql up --build    mysql -h 127.0.0.1 -P 6306 -u app -psecret shop
#
# Grafana is at http://127.0.0.1:3000. Every port is published on loopback only.
name: riffle

x-password: &password ${RIFFLE_PASSWORD:-secret}

x-postgres: &postgres
  image: postgres:18
  command: [postgres, -c, max_prepared_transactions=100]
  environment: {POSTGRES_USER: app, POSTGRES_PASSWORD: *password, POSTGRES_DB: shop}
  # Over TCP, since the image's first, temporary server answers on its socket.
  healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, app, -d, shop], interval: 2s, start_period: 3m}

x-mysql: &mysql
  image: mysql:8.4
  profiles: [mysql]
  environment: {MYSQL_USER: app, MYSQL_PASSWORD: *password, MYSQL_DATABASE: shop, MYSQL_RANDOM_ROOT_PASSWORD: "yes"}
  healthcheck: {test: [CMD, mysqladmin, ping, -h, 127.0.0.1], interval: 2s, start_period: 5m}

x-mysql-grants: &mysql-grants ./deploy/compose/mysql-grants.sql:/docker-entrypoint-initdb.d/grants.sql:ro

x-addresses: &addresses {LISTEN: "0.0.0.0:6432", METRICS: "0.0.0.0:9432", PASSWORD: *password}

x-riffle-postgres: &riffle-postgres
  build: .
  volumes: [./deploy/compose/postgres.yaml:/etc/riffle/riffle.yaml:ro]
  environment: {<<: *addresses, SHARD0: "postgres0:5432", SHARD1: "postgres1:5432", SHARD2: "postgres2:5432", SHARD3: "postgres3:5432"}

x-riffle-mysql: &riffle-mysql
  build: .
  profiles: [mysql]
  volumes: [./deploy/compose/mysql.yaml:/etc/riffle/riffle.yaml:ro]
  environment: {<<: *addresses, SHARD0: "mysql0:3306", SHARD1: "mysql1:3306", SHARD2: "mysql2:3306", SHARD3: "mysql3:3306"}

x-ready: &ready {test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9432/readyz"], interval: 5s, start_period: 1m}
x-healthy: &healthy {condition: service_healthy}
x-completed: &completed {condition: service_completed_successfully}

services:
  postgres0: {<<: *postgres, volumes: ["postgres0:/var/lib/postgresql"]}
  postgres1: {<<: *postgres, volumes: ["postgres1:/var/lib/postgresql"]}
  postgres2: {<<: *postgres, volumes: ["postgres2:/var/lib/postgresql"]}
  postgres3: {<<: *postgres, volumes: ["postgres3:/var/lib/postgresql"]}

  sample:
    <<: *riffle-postgres
    command: [sample, --config, /etc/riffle/riffle.yaml]
    depends_on: {postgres0: *healthy, postgres1: *healthy, postgres2: *healthy, postgres3: *healthy}

  riffle:
    <<: *riffle-postgres
    command: [serve, --config, /etc/riffle/riffle.yaml]
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:9432:9432"]
    healthcheck: *ready
    depends_on: {sample: *completed}

  mysql0: {<<: *mysql, volumes: ["mysql0:/var/lib/mysql", *mysql-grants]}
  mysql1: {<<: *mysql, volumes: ["mysql1:/var/lib/mysql", *mysql-grants]}
  mysql2: {<<: *mysql, volumes: ["mysql2:/var/lib/mysql", *mysql-grants]}
  mysql3: {<<: *mysql, volumes: ["mysql3:/var/lib/mysql", *mysql-grants]}

  sample-mysql:
    <<: *riffle-mysql
    command: [sample, --config, /etc/riffle/riffle.yaml]
    depends_on: {mysql0: *healthy, mysql1: *healthy, mysql2: *healthy, mysql3: *healthy}

  riffle-mysql:
    <<: *riffle-mysql
    command: [serve, --config, /etc/riffle/riffle.yaml]
    ports: ["127.0.0.1:6306:6432", "127.0.0.1:9306:9432"]
    healthcheck: *ready
    depends_on: {sample-mysql: *completed}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: [./configs/prometheus:/etc/prometheus:ro]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_ADMIN_PASSWORD: *password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/riffle.json
    volumes:
      - ./configs/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./configs/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes: {postgres0: {}, postgres1: {}, postgres2: {}, postgres3: {}, mysql0: {}, mysql1: {}, mysql2: {}, mysql3: {}}
