{{- define "name" -}}
{{ ternary .Release.Name (printf "%s-nodeyard" .Release.Name) (contains "nodeyard" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- /* For objects outside the release's namespace, which two releases must not share. */}}
{{- define "clusterWideName" -}}
{{ .Release.Namespace }}:{{ include "name" . }}
{{- end }}

{{- define "labels" -}}
{"app.kubernetes.io/name": nodeyard, "app.kubernetes.io/instance": {{ quote .Release.Name }}}
{{- end }}

{{- define "subjects" -}}
[{kind: ServiceAccount, name: {{ include "name" . | quote }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}

{{- define "actionNamespace" -}}
{{ default (printf "%s-actions" .Release.Namespace) .Values.actions.namespace }}
{{- end }}
