# colid.yaml, with the rename declared.
name: shop
kafka: {brokers: "${KAFKA_BROKERS}"}
registry: {url: "${REGISTRY_URL}"}
http: {listen: ":9464"}
topics: [shop.public.orders]
sinks:
  copy: {postgres_url: "${COPY_URL}"}
  lake: {iceberg: {warehouse: "${WAREHOUSE}"}, commit_interval: 2s}
tables:
  shop.public.orders:
    schema_identity:
      enabled: true
      columns:
        customer_id:
          id: orders.customer_id
          aliases: [client_id]
