name: shop
kafka: {brokers: "${KAFKA_BROKERS}"}
registry: {url: "${REGISTRY_URL}"}
http: {listen: ":9464"}
topics: [shop.public.orders]
sinks:
  copy: {postgres_url: "${COPY_URL}"}
  lake: {iceberg: {warehouse: "${WAREHOUSE}"}, commit_interval: 2s}
