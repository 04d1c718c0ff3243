{{- /* It is there with no policy too, so that the first one needs no restart. */ -}}
{{- if .Values.writes.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name" . }}-policies
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
data:
  {{- range .Values.policies }}
  {{ printf "%s.yaml" .name | quote }}: {{ toYaml . | quote }}
  {{- end }}
{{- end }}
