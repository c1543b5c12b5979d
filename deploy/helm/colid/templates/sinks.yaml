{{- /* A sink's pods have another app name, since the workers' selector cannot change in a running release. */}}
{{- range $sink, $settings := .Values.config.sinks }}
{{- $name := printf "%s-%s" (include "colid.name" $ | trunc 30 | trimSuffix "-") (regexReplaceAll "[^a-z0-9]+" (lower $sink) "-") | trunc 52 | trimSuffix "-" }}
{{- $selector := dict "app.kubernetes.io/name" "colid-sink" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $name }}
{{- $iceberg := get $settings "iceberg" | default dict }}
{{- if and $iceberg (not $iceberg.uri) }}
{{- fail (printf "config.sinks.%s.iceberg has no uri: a pod keeps no files, so give it a REST or SQL catalog and a warehouse on S3" $sink) }}
{{- end }}
---
{{ include "colid.statefulset" (dict "root" $ "name" $name "replicas" (dig $sink 1 $.Values.sinkReplicas) "verb" (list "sink" $sink "--listen=:9464")
  "selector" $selector "scratch" (hasKey $settings "iceberg")) }}
{{- end }}
