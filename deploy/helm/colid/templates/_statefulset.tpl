{{/*
A StatefulSet for its stable pod names, which are the instance IDs: a pod that comes back fences its
predecessor and resumes at once. Pods keep nothing on disk that they cannot rebuild.
*/}}
{{- define "colid.statefulset" -}}
{{- $name := .name }}{{ $replicas := .replicas }}{{ $verb := .verb }}{{ $selector := .selector }}{{ $scratch := .scratch }}{{ $values := .root.Values }}
{{- with .root -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "colid.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "colid.name" . }}
  replicas: {{ $replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $selector (include "colid.labels" . | fromYaml) | toJson }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: colid
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          workingDir: /etc/colid
          args: {{ concat $verb (list "--instance-id=$(POD_NAME)" "--log-format=json" (print "--log-level=" .Values.logLevel)) | toJson }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/colid, readOnly: true}
            {{- if $scratch }}
            - {name: scratch, mountPath: /tmp}
            {{- end }}
            {{- if .Values.fileSecret }}
            - {name: secrets, mountPath: /run/secrets/colid, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "colid.name" . }}}
        {{- if $scratch }}
        - name: scratch
          emptyDir: {}
        {{- end }}
        {{- with .Values.fileSecret }}
        - name: secrets
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
{{- end }}
{{- end -}}
