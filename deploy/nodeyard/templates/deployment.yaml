{{- $embedded := empty .Values.etcd.endpoints }}
{{- $several := gt (int .Values.replicas) 1 }}
{{- $policies := ternary (printf "%s-policies" (include "name" .)) "" .Values.writes.enabled }}
{{- $actions := ternary .Values.actions.configMap (printf "%s-actions" (include "name" .)) (empty .Values.actions.definitions) }}
{{- $secrets := dict "tokens" .Values.tokensSecret "files" .Values.filesSecret "clusters" .Values.clusters.kubeconfigSecret "prometheus" .Values.prometheus.tokenSecret }}
{{- $configMaps := dict "recipes" .Values.onboarding.recipes "actions" $actions "policies" $policies }}
{{- $annotations := deepCopy (default dict .Values.podAnnotations) }}
{{- /* Actions are read at the start, so a change must replace the pod. */}}
{{- with .Values.actions.definitions }}
{{- $_ := set $annotations "checksum/actions" (toJson . | sha256sum) }}
{{- end }}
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
      labels: {{ merge (include "labels" . | fromYaml) (default dict .Values.podLabels) | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: {{ include "name" . }}
      # Kubernetes would else set NODEYARD_… variables of its own for the Service.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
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
            {{- range $flag, $value := dict
              "authorization" .Values.authorization
              "cluster-name" .Values.clusterName
              "public-url" (include "publicURL" .)
              "trusted-proxies" (join "," .Values.trustedProxies)
              "oidc-issuer" .Values.oidc.issuer
              "oidc-client-id" .Values.oidc.clientID
              "oidc-username-claim" .Values.oidc.usernameClaim
              "oidc-groups-claim" .Values.oidc.groupsClaim
              "oidc-admin-groups" (join "," .Values.roles.adminGroups)
              "oidc-operator-groups" (join "," .Values.roles.operatorGroups)
              "oidc-viewer-groups" (join "," .Values.roles.viewerGroups)
              "proxy-user-header" .Values.proxy.userHeader
              "proxy-groups-header" .Values.proxy.groupsHeader
              "kubernetes-token-audience" .Values.kubernetesTokenAudience
              "prometheus-url" .Values.prometheus.url
              "onboard-cidrs" (join "," .Values.onboarding.cidrs) }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.prometheus.tokenSecret }}
            - --prometheus-token-file=/etc/nodeyard/prometheus/token
            {{- end }}
            {{- if ne .Values.chat.format "slack" }}
            - --notify-format={{ .Values.chat.format }}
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
            {{- if $actions }}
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
            {{- if .Values.tokensSecret }}
            - --tokens-file=/etc/nodeyard/tokens/tokens
            {{- end }}
            {{- if .Values.onboarding.recipes }}
            - --recipes-dir=/etc/nodeyard/recipes
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or .Values.oidc.secret .Values.chat.secret }}
          env:
            {{- with .Values.oidc.secret }}
            - {name: NODEYARD_OIDC_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: clientSecret}}}
            {{- end }}
            {{- with .Values.chat.secret }}
            - {name: NODEYARD_NOTIFY_URL, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- end }}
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
            {{- range $name, $source := merge dict $secrets $configMaps }}
            {{- if $source }}
            - {name: {{ $name }}, mountPath: /etc/nodeyard/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim: {claimName: {{ include "name" . }}}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- end }}
        {{- range $name, $configMap := $configMaps }}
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
