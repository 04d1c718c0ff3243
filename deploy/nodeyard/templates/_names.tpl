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

{{- define "publicURL" -}}
{{ default (ternary "" (printf "https://%s" .Values.ingress.host) (empty .Values.ingress.host)) .Values.publicURL }}
{{- end }}

{{- /* The path under which all is served, with no last slash. */}}
{{- define "basePath" -}}
{{ (urlParse .Values.publicURL).path | trimSuffix "/" }}
{{- end }}

{{- /* Takes the root and the names of flags. It is not empty if extraArgs has one of them. */}}
{{- define "inExtraArgs" -}}
{{- $pattern := printf "^--(%s)(=|$)" (rest . | join "|") }}
{{- range (first .).Values.extraArgs }}{{ if regexMatch $pattern . }}yes{{ end }}{{ end }}
{{- end }}

{{- define "signsInByOthers" -}}
{{ .Values.oidc.issuer }}{{ .Values.proxy.userHeader }}{{ include "inExtraArgs" (list . "oidc-issuer" "proxy-user-header") }}
{{- end }}

{{- define "signsInByTokens" -}}
{{ .Values.tokensSecret }}{{ include "inExtraArgs" (list . "tokens-file") }}
{{- end }}
