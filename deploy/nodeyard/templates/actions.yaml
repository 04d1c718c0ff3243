{{- if .Values.actions.enabled }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "actionNamespace" . }}
  labels: {{ include "labels" . | fromYaml | merge (dict "pod-security.kubernetes.io/enforce" "privileged") | toJson }}
---
# An action's pod is node-critical. GKE admits that only in a namespace that has a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical-pods
  namespace: {{ include "actionNamespace" . }}
  labels: {{ include "labels" . }}
spec:
  hard: {pods: "5000"}
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "clusterWideName" . }}
  namespace: {{ include "actionNamespace" . }}
  labels: {{ include "labels" . }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "clusterWideName" . }}
  namespace: {{ include "actionNamespace" . }}
  labels: {{ include "labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "clusterWideName" . | quote }}}
subjects: {{ include "subjects" . }}
{{- end }}
{{- with .Values.actions.definitions }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name" $ }}-actions
  namespace: {{ $.Release.Namespace }}
  labels: {{ include "labels" $ }}
data:
  {{- range . }}
  {{ printf "%s.yaml" .name | quote }}: {{ toYaml . | quote }}
  {{- end }}
{{- end }}
