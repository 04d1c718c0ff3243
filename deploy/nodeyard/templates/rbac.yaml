{{- $writes := .Values.writes }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "clusterWideName" . }}
  labels: {{ include "labels" . }}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims, persistentvolumes, resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, csinodes], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list]}
  {{- if .Values.kubernetesTokenAudience }}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  {{- end }}
  {{- if or (eq (default "" .Values.authorization) "kubernetes") .Values.kubernetesTokenAudience }}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
  {{- if .Values.diskStats }}
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}
  {{- end }}
  {{- if .Values.watchEvents }}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  {{- end }}
  {{- if $writes.enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
  {{- if $writes.disableEviction }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if $writes.replaceFirst }}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
  {{- end }}
  {{- if $writes.replaceNodes }}
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  {{- end }}
  {{- if $writes.hostDownUp }}
  - {apiGroups: [""], resources: [nodes], verbs: [create, delete]}
  {{- end }}
  {{- if $writes.nodeConditions }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "clusterWideName" . }}
  labels: {{ include "labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "clusterWideName" . | quote }}}
subjects: {{ include "subjects" . }}

{{- $rules := dict
  "default" (printf `{apiGroups: [""], resources: [events], verbs: [list, watch%s]}` (ternary ", create" "" $writes.enabled))
  "kube-node-lease" `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}` }}
{{- if .Values.onboarding.kubeadm }}
{{- $_ := set $rules "kube-system" `{apiGroups: [""], resources: [secrets], verbs: [create, delete]}` }}
{{- $_ := set $rules "kube-public" `{apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}` }}
{{- end }}
{{- range $namespace, $rule := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "clusterWideName" $ }}
  namespace: {{ $namespace }}
  labels: {{ include "labels" $ }}
rules:
  - {{ $rule }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "clusterWideName" $ }}
  namespace: {{ $namespace }}
  labels: {{ include "labels" $ }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "clusterWideName" $ | quote }}}
subjects: {{ include "subjects" $ }}
{{- end }}
