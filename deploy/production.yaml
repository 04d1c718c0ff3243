# A whole production install. Replace what names example.com, and make its three Secrets first:
#
#   kubectl -n nodeyard create secret generic nodeyard-oidc --from-literal=clientSecret=…
#   kubectl -n nodeyard create secret generic nodeyard-chat --from-literal=url=…
#   kubectl -n nodeyard create secret tls nodeyard-tls --cert=… --key=…

clusterName: prod
ingress: {host: nodeyard.example.com, className: nginx, tlsSecret: nodeyard-tls}
trustedProxies: [10.244.0.0/16]

oidc: {issuer: "https://id.example.com", clientID: nodeyard, secret: nodeyard-oidc}
# Each of these groups also needs rights in the cluster's RBAC.
authorization: kubernetes
kubernetesTokenAudience: nodeyard
roles:
  adminGroups: [sre]
  operatorGroups: [on-call, "system:serviceaccounts:ci"]
  viewerGroups: [developers, "system:serviceaccounts:monitoring"]

watchEvents: true
writes: {enabled: true, nodeConditions: true}
actions:
  enabled: true
  definitions:
    - name: patch
      description: Upgrade packages, then reboot.
      check: if apt-get -s upgrade | grep -q ^Inst || test -e /var/run/reboot-required; then echo due; else echo not-due; fi
      run: apt-get update && apt-get -y dist-upgrade
      reboot: true
policies:
  - name: weeknights
    minIntervalSeconds: 1209600
    maintenance:
      labelSelector: "!node-role.kubernetes.io/control-plane"
      window: {days: [mon, tue, wed, thu], start: "22:00", end: "05:00", timeZone: Europe/Berlin}
      afterDrain: action
      action: patch

prometheus: {url: "http://prometheus-operated.monitoring:9090"}
chat: {secret: nodeyard-chat, format: slack}
serviceMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
  # Prometheus' pod mounts a projected token for the audience nodeyard there.
  bearerTokenFile: /var/run/secrets/nodeyard/token
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}

priorityClassName: system-cluster-critical
