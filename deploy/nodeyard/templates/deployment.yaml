{{- $embedded := empty .Values.etcd.endpoints }}
{{- $several := gt (int .Values.replicas) 1 }}
{{- $policies := ternary (printf "%s-policies" (include "name" .)) "" .Values.writes.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" $embedded }}
  selector:
    matchLabels: {{ include "labels" . }}
  template:
    metadata:
      labels: {{ include "labels" . }}
    spec:
      serviceAccountName: {{ include "name" . }}
      # Kubernetes would else set NODEYARD_… variables of its own for the Service.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if $several }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "labels" . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- range $field, $id := .Values.ids }}
        {{- if not (kindIs "invalid" $id) }}
        {{ $field }}: {{ int64 $id }}
        {{- end }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nodeyard
          image: {{ quote .Values.image }}
          args:
            - --listen=:8080
            {{- if $embedded }}
            - --data-dir=/data/nodeyard
            {{- else }}
            - {{ printf "--etcd-endpoints=%s" (join "," .Values.etcd.endpoints) | quote }}
            {{- end }}
            {{- if not .Values.writes.enabled }}
            - --read-only
            {{- end }}
            {{- with .Values.authorization }}
            - {{ printf "--authorization=%s" . | quote }}
            {{- end }}
            {{- if .Values.diskStats }}
            - --disk-stats
            {{- end }}
            {{- if .Values.writes.nodeConditions }}
            - --node-conditions
            {{- end }}
            {{- if .Values.actions.enabled }}
            - {{ printf "--action-namespace=%s" (include "actionNamespace" .) | quote }}
            - {{ printf "--action-image=%s" .Values.image | quote }}
            {{- end }}
            {{- if .Values.actions.configMap }}
            - --actions-dir=/etc/nodeyard/actions
            {{- end }}
            {{- if $policies }}
            - --policies-dir=/etc/nodeyard/policies
            {{- end }}
            {{- if .Values.clusters.kubeconfigSecret }}
            - --kubeconfig=/etc/nodeyard/clusters/kubeconfig
            - {{ printf "--contexts=%s" (join "," (prepend .Values.clusters.contexts "in-cluster")) | quote }}
            {{- with .Values.clusters.readOnly }}
            - {{ printf "--read-only-contexts=%s" (join "," .) | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- if or .Values.publicURL .Values.ingress.host }}
            - {{ printf "--public-url=%s" (default (printf "https://%s" .Values.ingress.host) .Values.publicURL) | quote }}
            {{- end }}
            {{- if .Values.tokensSecret }}
            - --tokens-file=/etc/nodeyard/tokens/tokens
            {{- end }}
            {{- with .Values.onboarding.cidrs }}
            - {{ printf "--onboard-cidrs=%s" (join "," .) | quote }}
            {{- end }}
            {{- if .Values.onboarding.recipes }}
            - --recipes-dir=/etc/nodeyard/recipes
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.environmentSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if $embedded }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $name, $source := dict "tokens" .Values.tokensSecret "files" .Values.filesSecret "clusters" .Values.clusters.kubeconfigSecret "recipes" .Values.onboarding.recipes "actions" .Values.actions.configMap "policies" $policies }}
            {{- if $source }}
            - {name: {{ $name }}, mountPath: /etc/nodeyard/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim: {claimName: {{ include "name" . }}}
        {{- end }}
        {{- range $name, $secret := dict "tokens" .Values.tokensSecret "files" .Values.filesSecret "clusters" .Values.clusters.kubeconfigSecret }}
        {{- if $secret }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- end }}
        {{- range $name, $configMap := dict "recipes" .Values.onboarding.recipes "actions" .Values.actions.configMap "policies" $policies }}
        {{- if $configMap }}
        - name: {{ $name }}
          configMap: {name: {{ quote $configMap }}}
        {{- end }}
        {{- end }}
{{- if $embedded }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.volume.size }}}
{{- end }}
{{- if $several }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "labels" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "labels" . }}
{{- end }}
