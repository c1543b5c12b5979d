# Workers share the source partitions, so more workers than partitions stand idle.
replicas: 1
# Each sink of the config gets one pod, unless this gives another number by its name. A sink's pods share its tables.
sinkReplicas: {}

image:
  repository: ghcr.io/colid/colid
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The content of colid.yaml, which is required. The chart sets http.listen. Keep secrets out of it: see the next two keys.
config: {}

# A Secret whose keys become environment variables, for ${NAME} in the config.
envSecret: ""
# A Secret whose keys become files in /run/secrets/colid, for certificates and {file: path}. Rotating it needs no restart,
# except of an Iceberg sink.
fileSecret: ""

# dpone manifests, as text by file name, for a table's manifest key: --set-file 'manifests.orders\.yaml=orders.yaml'
manifests: {}

# More variables in Kubernetes' own form, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []
logLevel: info

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# For the Prometheus Operator. Without it, scrape /metrics on the port named http.
podMonitor:
  enabled: false
  labels: {}

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
