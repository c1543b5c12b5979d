# Postgres, Debezium, Kafka, a schema registry, colid and its copies of the table in Postgres and Iceberg,
# for trying it out. Nothing here is secured or kept.
#
#   docker compose up --build --detach
#   deploy/compose/rename.sh
#
# The status page is at http://localhost:9464.
name: colid

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: postgres
    volumes: ["./deploy/compose/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro"]
    healthcheck: &healthcheck
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 3s
      timeout: 10s
      retries: 60

  kafka:
    image: apache/kafka:4.0.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_LISTENERS: COMPOSE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: COMPOSE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: COMPOSE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      <<: *healthcheck
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8081"]

  # Debezium's own image lacks Confluent's Avro converter, which this one has.
  connect:
    build:
      dockerfile_inline: |
        FROM confluentinc/cp-kafka-connect:8.0.0
        RUN confluent-hub install --no-prompt debezium/debezium-connector-postgresql:3.1.2
    environment:
      CONNECT_BOOTSTRAP_SERVERS: kafka:19092
      CONNECT_REST_ADVERTISED_HOST_NAME: connect
      CONNECT_PLUGIN_PATH: /usr/share/java,/usr/share/confluent-hub-components
      CONNECT_GROUP_ID: connect
      CONNECT_CONFIG_STORAGE_TOPIC: _connect.configs
      CONNECT_OFFSET_STORAGE_TOPIC: _connect.offsets
      CONNECT_STATUS_STORAGE_TOPIC: _connect.status
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_KEY_CONVERTER: org.apache.kafka.connect.json.JsonConverter
      CONNECT_VALUE_CONVERTER: org.apache.kafka.connect.json.JsonConverter
    depends_on:
      kafka: {condition: service_healthy}

  # Runs once, and starts the connector.
  setup:
    image: curlimages/curl:8.11.1
    entrypoint: [sh, /compose/setup.sh]
    volumes: ["./deploy/compose:/compose:ro"]
    depends_on:
      postgres: {condition: service_healthy}
      registry: {condition: service_healthy}
      connect: {condition: service_started}

  colid:
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [run, --instance-id, colid-0]
    restart: on-failure
    ports: ["127.0.0.1:9464:9464"]
    environment: &colid
      KAFKA_BROKERS: kafka:19092
      REGISTRY_URL: http://registry:8081
      COPY_URL: postgres://postgres:postgres@copy/shop
      WAREHOUSE: /home/nonroot/lake
    volumes: ["./deploy/compose:/etc/colid:ro"]
    depends_on:
      setup: {condition: service_completed_successfully}

  copy:
    image: postgres:17
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: postgres
    healthcheck: *healthcheck

  sink:
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [sink, copy, --instance-id, sink-0]
    restart: on-failure
    environment: *colid
    volumes: ["./deploy/compose:/etc/colid:ro"]
    depends_on:
      setup: {condition: service_completed_successfully}
      copy: {condition: service_healthy}

  lake:
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [sink, lake, --instance-id, lake-0]
    restart: on-failure
    environment: *colid
    # A new volume takes the owner of the directory that it covers, so it goes over the image's user's home.
    volumes: ["./deploy/compose:/etc/colid:ro", "lake:/home/nonroot"]
    depends_on:
      setup: {condition: service_completed_successfully}

volumes:
  lake:
