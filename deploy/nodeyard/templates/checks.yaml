{{- /* This file renders nothing. It refuses the values that would not work, or would not be safe. */ -}}
{{- $byOthers := include "signsInByOthers" . }}
{{- $byTokens := include "signsInByTokens" . }}
{{- $choseAuthorization := or .Values.authorization (include "inExtraArgs" (list . "authorization")) }}

{{- if not .Values.image }}
{{- fail "set image to one that you have built and pushed: none is published, so anyone could take a default name" }}
{{- end }}

{{- if and .Values.writes.enabled (not $byTokens) (not $byOthers) }}
{{- fail "with writes.enabled, set tokensSecret, oidc.issuer or proxy.userHeader: else whoever reads the pod's log is an admin" }}
{{- end }}

{{- $writes := .Values.writes }}
{{- if and (not $writes.enabled) (or $writes.disableEviction $writes.replaceFirst $writes.replaceNodes $writes.hostDownUp $writes.nodeConditions .Values.actions.enabled .Values.policies .Values.onboarding.cidrs .Values.onboarding.kubeadm) }}
{{- fail "disableEviction, replaceFirst, replaceNodes, hostDownUp, nodeConditions, actions, policies and onboarding need writes.enabled" }}
{{- end }}

{{- range $value, $items := dict "policies" .Values.policies "actions.definitions" .Values.actions.definitions }}
{{- $names := list }}
{{- range $items }}
{{- if has .name $names }}
{{- fail (printf "each of %s needs a name of its own, and %s is there twice" $value .name) }}
{{- end }}
{{- $names = append $names .name }}
{{- end }}
{{- end }}

{{- if and .Values.actions.definitions (or .Values.actions.configMap (not .Values.actions.enabled)) }}
{{- fail "actions.definitions needs actions.enabled, and doesn't go with actions.configMap" }}
{{- end }}

{{- $actions := list "reboot" }}
{{- range .Values.actions.definitions }}
{{- $actions = append $actions .name }}
{{- end }}
{{- range .Values.policies }}
{{- $action := dig "maintenance" "action" "" . }}
{{- if and $action (not (and $.Values.actions.enabled (or $.Values.actions.configMap (has $action $actions)))) }}
{{- fail (printf "policy %s runs the action %s, so set actions.enabled, and unless it is reboot, define it in actions.definitions" .name $action) }}
{{- end }}
{{- end }}

{{- if and $byOthers (not $choseAuthorization) }}
{{- fail "with sign-in by a provider or a proxy, set authorization: kubernetes shows each user the pods that Kubernetes lets them list, and roles shows every pod to everyone who signs in" }}
{{- end }}

{{- $https := ternary (not (empty .Values.ingress.tlsSecret)) (hasPrefix "https://" (lower (toString .Values.publicURL))) (empty .Values.publicURL) }}
{{- if and .Values.ingress.host (not $https) }}
{{- fail "with ingress.host, set ingress.tlsSecret, or an https publicURL if something else ends TLS: else sessions travel in plain text" }}
{{- end }}

{{- if and .Values.httpRoute.parentRefs (not (hasPrefix "https://" (lower .Values.publicURL))) }}
{{- fail "with httpRoute.parentRefs, set an https publicURL, and name a listener that ends TLS" }}
{{- end }}

{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled (not (or $monitor.tokenSecret $monitor.bearerTokenFile (include "inExtraArgs" (list . "anonymous")))) }}
{{- fail "with serviceMonitor.enabled, set serviceMonitor.tokenSecret or serviceMonitor.bearerTokenFile: else each scrape gets a 401" }}
{{- end }}

{{- if and $monitor.enabled (or $monitor.tokenSecret $monitor.bearerTokenFile) (not (or $byTokens .Values.kubernetesTokenAudience)) }}
{{- fail "the token of serviceMonitor needs kubernetesTokenAudience or tokensSecret: else each scrape gets a 401" }}
{{- end }}

{{- if and (gt (int .Values.replicas) 1) (empty .Values.etcd.endpoints) }}
{{- fail "more than one replica needs etcd.endpoints" }}
{{- end }}
