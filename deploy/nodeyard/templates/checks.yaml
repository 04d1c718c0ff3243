{{- /* This file renders nothing. It refuses the values that would not work, or would not be safe. */ -}}
{{- $byOthers := false }}
{{- $byTokens := not (empty .Values.tokensSecret) }}
{{- $choseAuthorization := not (empty .Values.authorization) }}
{{- range .Values.extraArgs }}
{{- $byOthers = or $byOthers (regexMatch "^--(oidc-issuer|proxy-user-header)(=|$)" .) }}
{{- $byTokens = or $byTokens (regexMatch "^--tokens-file(=|$)" .) }}
{{- $choseAuthorization = or $choseAuthorization (regexMatch "^--authorization(=|$)" .) }}
{{- end }}

{{- if not .Values.image }}
{{- fail "set image to one that you have built and pushed: none is published, so anyone could take a default name" }}
{{- end }}

{{- if and .Values.writes.enabled (not $byTokens) (not $byOthers) }}
{{- fail "with writes.enabled, set tokensSecret, or put --oidc-issuer or --proxy-user-header in extraArgs: else whoever reads the pod's log is an admin" }}
{{- end }}

{{- $writes := .Values.writes }}
{{- if and (not $writes.enabled) (or $writes.disableEviction $writes.replaceFirst $writes.replaceNodes $writes.hostDownUp $writes.nodeConditions .Values.actions.enabled .Values.policies .Values.onboarding.cidrs .Values.onboarding.kubeadm) }}
{{- fail "disableEviction, replaceFirst, replaceNodes, hostDownUp, nodeConditions, actions, policies and onboarding need writes.enabled" }}
{{- end }}

{{- $names := list }}
{{- range .Values.policies }}
{{- if or (not (kindIs "map" .)) (not (regexMatch "^[a-z0-9][a-z0-9-]*$" (toString (default "" .name)))) (has .name $names) }}
{{- fail "policies is a list, and each item needs a name of its own, of lower-case letters, digits and '-'" }}
{{- end }}
{{- $names = append $names .name }}
{{- end }}

{{- if and $byOthers (not $choseAuthorization) }}
{{- fail "with sign-in by a provider or a proxy, set authorization: kubernetes shows each user the pods that Kubernetes lets them list, and roles shows every pod to everyone who signs in" }}
{{- end }}

{{- $https := ternary (not (empty .Values.ingress.tlsSecret)) (hasPrefix "https://" (lower (toString .Values.publicURL))) (empty .Values.publicURL) }}
{{- if and .Values.ingress.host (not $https) }}
{{- fail "with ingress.host, set ingress.tlsSecret, or an https publicURL if something else ends TLS: else sessions travel in plain text" }}
{{- end }}

{{- if and (gt (int .Values.replicas) 1) (empty .Values.etcd.endpoints) }}
{{- fail "more than one replica needs etcd.endpoints" }}
{{- end }}
