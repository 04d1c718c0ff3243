apiVersion: v1
kind: Service
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
spec:
  selector: {{ include "labels" . }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if .Values.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $.Values.ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: {{ include "basePath" . | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "name" . }}
                port: {name: http}
{{- end }}
{{- with .Values.httpRoute.parentRefs }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ include "name" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ include "labels" $ }}
  annotations: {{ toJson $.Values.httpRoute.annotations }}
spec:
  parentRefs: {{ toJson . }}
  hostnames: [{{ (urlParse $.Values.publicURL).hostname | lower | quote }}]
  # The fields that have defaults are spelled out, or Argo CD would see a difference.
  rules:
    - matches:
        - path: {type: PathPrefix, value: {{ include "basePath" $ | default "/" | quote }}}
      backendRefs:
        - {group: "", kind: Service, name: {{ include "name" $ }}, port: 80, weight: 1}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
spec:
  podSelector:
    matchLabels: {{ include "labels" . }}
  ingress:
    - from: {{ toJson .Values.networkPolicy.from }}
      ports: [{port: http}]
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
