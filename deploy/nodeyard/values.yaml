# A chart from "make release" names that release's image. From a checkout, push one with "make image PUSH=…", and name it here.
image: ""
imagePullSecrets: []

clusterName: ""
# Other clusters beside this one, whose context is "in-cluster". Read in the manual what pooling their credentials means.
clusters:
  # A Secret with the key "kubeconfig".
  kubeconfigSecret: ""
  # Those that only "*" brings in are read-only.
  contexts: ["*"]
  readOnly: []
# Defaults to the address of the ingress or the HTTPRoute.
publicURL: ""

# A Secret with the key "tokens". With neither this nor single sign-on, the pod's log has a sign-in link, and writes are refused.
tokensSecret: ""
# With "kubernetes", the cluster's RBAC narrows each role, so that tenants see only their own pods. It grants subjectaccessreviews.
# With "roles", everyone who signs in sees every pod. Single sign-on needs one of the two.
authorization: ""
# Single sign-on by OpenID Connect.
oidc:
  issuer: ""
  clientID: ""
  # A Secret with the key "clientSecret".
  secret: ""
  usernameClaim: ""
  groupsClaim: ""
# Single sign-on by a proxy, which must be among trustedProxies.
proxy:
  userHeader: ""
  groupsHeader: ""
# Lets Kubernetes' own tokens for this audience sign in. It grants tokenreviews and subjectaccessreviews.
kubernetesTokenAudience: ""
# The groups that have each role. Those of service accounts are named system:serviceaccounts:NAMESPACE.
roles:
  adminGroups: []
  operatorGroups: []
  viewerGroups: []
# The ranges of your ingress controller's pods. Without them, all users share one limit on failed sign-ins.
trustedProxies: []

# For long charts and the alert gate.
prometheus:
  url: ""
  # A Secret with the key "token".
  tokenSecret: ""
chat:
  # A Secret with the key "url", since a webhook's address is its credential.
  secret: ""
  # slack, teams or json.
  format: slack

# Any other flags, such as --frame-ancestors=….
extraArgs: []
# A Secret of variables, such as NODEYARD_ETCD_PASSWORD.
environmentSecret: ""
# A Secret of files, such as certificates and tokens, mounted at /etc/nodeyard/files.
filesSecret: ""

# Each of these grants a permission. The manual says what it would let a thief do.
diskStats: false
# Watches the Events of all namespaces, so that the timeline can say who evicted a pod, and a drain can quote an autoscaler.
watchEvents: false
writes:
  enabled: false
  disableEviction: false
  replaceFirst: false
  replaceNodes: false
  hostDownUp: false
  nodeConditions: false
# Lets admins run actions as root on any node, from privileged pods in a namespace that the chart makes.
actions:
  enabled: false
  # Defaults to RELEASE_NAMESPACE-actions. Keep everything else out of it.
  namespace: ""
  # Your own actions, each as its file would have it, or else a ConfigMap of such files.
  definitions: []
  configMap: ""
# Standing policies, each as its file would have it. A change is in force within about a minute, with no restart.
policies: []
onboarding:
  cidrs: []
  kubeadm: false
  # A ConfigMap of recipes.
  recipes: ""

# More than one needs an external etcd.
replicas: 1
etcd:
  endpoints: []
volume:
  size: 4Gi
  storageClass: ""

# It needs a tlsSecret, or an https publicURL.
ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}
# For the Gateway API, in place of an ingress. It needs an https publicURL, whose host and path it routes.
httpRoute:
  parentRefs: []
  annotations: {}

# These two are for the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Scrapes sign in with a Secret's key "token", or with a file in Prometheus' pod, such as a projected token for kubernetesTokenAudience.
  tokenSecret: ""
  bearerTokenFile: ""
prometheusRule:
  enabled: false
  labels: {}

networkPolicy:
  enabled: true
  # Who may connect. Narrow it to your ingress controller and Prometheus.
  from:
    - namespaceSelector: {}
  # Rules for where it may connect. With none, anywhere.
  egress: []

# Where the cluster assigns them, as OpenShift does, set this to null.
ids: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
