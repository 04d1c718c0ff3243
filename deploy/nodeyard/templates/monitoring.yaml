{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "labels" . | fromYaml) (default dict $monitor.labels) | toJson }}
spec:
  selector:
    matchLabels: {{ include "labels" . }}
  endpoints:
    - port: http
      path: {{ printf "%s/metrics" (include "basePath" .) | quote }}
      interval: {{ quote $monitor.interval }}
      # The labels node and namespace say what a series is about, and not where Nodeyard runs.
      honorLabels: true
      {{- if $monitor.tokenSecret }}
      authorization:
        credentials: {name: {{ quote $monitor.tokenSecret }}, key: token}
      {{- else if $monitor.bearerTokenFile }}
      bearerTokenFile: {{ quote $monitor.bearerTokenFile }}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "labels" . | fromYaml) (default dict .Values.prometheusRule.labels) | toJson }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
