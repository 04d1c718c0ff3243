package main

import (
	"math"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
	"github.com/nodeyard/nodeyard/web"
)

type flags struct {
	Kubeconfig  string `group:"Cluster" placeholder:"FILE" help:"As for kubectl: else KUBECONFIG, the home file, then in-cluster."`
	Context     string `group:"Cluster" placeholder:"NAME" help:"The kubeconfig's context to use."`
	ClusterName string `group:"Cluster" placeholder:"NAME" help:"What the pages call the cluster, instead of the context's name."`
	ReadOnly    bool   `group:"Cluster" help:"Change nothing in the cluster, for anyone."`

	Contexts         []string `group:"Cluster" placeholder:"NAME" help:"Serve several clusters: contexts of the kubeconfig, in-cluster, or * for all others, which are then read-only. Addresses that name no cluster mean --context, or else the first."`
	ReadOnlyContexts []string `group:"Cluster" placeholder:"NAME" help:"Those of them in which to change nothing."`

	DiskStats           bool   `group:"Sources" help:"Read disk use from the kubelets. Needs nodes/proxy, which also allows exec on nodes."`
	PrometheusURL       string `group:"Sources" placeholder:"URL" help:"A Prometheus that scrapes /metrics, for charts past an hour and for the alert gate."`
	PrometheusTokenFile string `group:"Sources" placeholder:"FILE" help:"A bearer token for it."`
	OwnerLabel          string `group:"Sources" default:"team" placeholder:"KEY" help:"The label that names the owner of a workload or a namespace (team)."`

	Listen            string   `group:"Serving" default:"127.0.0.1:8080" help:"The address to listen on."`
	PublicURL         string   `group:"Serving" placeholder:"URL" help:"Where users reach it. Everything is served under its path."`
	TLSCertFile       string   `group:"Serving" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	TLSKeyFile        string   `group:"Serving" placeholder:"FILE" help:"The certificate's key."`
	FrameAncestors    []string `group:"Serving" placeholder:"ORIGIN" help:"Origins that may frame embed links."`
	TrustedProxies    []string `group:"Serving" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For names the client."`
	MaxSockets        int      `group:"Serving" default:"5000" help:"The most websockets open in all."`
	MaxSocketsPerUser int      `group:"Serving" default:"1000" help:"The most for one user, embed link or anonymous address."`

	TokensFile         string        `group:"Sign-in" placeholder:"FILE" help:"Lines of token,name,role, with optional groups. Else a sign-in link is printed."`
	Anonymous          string        `group:"Sign-in" enum:"none,viewer" default:"none" help:"The role of whoever isn't signed in: none or viewer."`
	SessionLifetime    time.Duration `group:"Sign-in" default:"12h" help:"How long a sign-in lasts."`
	OIDCIssuer         string        `group:"Sign-in" placeholder:"URL" help:"An OpenID Connect provider."`
	OIDCClientID       string        `group:"Sign-in" placeholder:"ID" help:"Nodeyard's client at the provider."`
	OIDCClientSecret   string        `group:"Sign-in" placeholder:"SECRET" help:"Its secret, if it has one."`
	OIDCScopes         []string      `group:"Sign-in" default:"openid,profile,email,groups" help:"The scopes to ask for. Unless this is set, groups is asked for only if the provider lists it."`
	OIDCUsernameClaim  string        `group:"Sign-in" placeholder:"CLAIM" help:"The claim that names the user, as for the API server. By default email."`
	OIDCGroupsClaim    string        `group:"Sign-in" default:"groups" help:"The claim that lists groups, in the ID token or from userinfo."`
	OIDCAdminGroups    []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are admins."`
	OIDCOperatorGroups []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are operators."`
	OIDCViewerGroups   []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are viewers."`
	ProxyUserHeader    string        `group:"Sign-in" placeholder:"HEADER" help:"The header in which one of --trusted-proxies names the user whom it has signed in."`
	ProxyGroupsHeader  string        `group:"Sign-in" placeholder:"HEADER" help:"The header with their groups, separated by commas. The three flags above give the roles."`

	Authorization    string `group:"Tenants" placeholder:"MODE" help:"roles: every viewer sees every pod. kubernetes: the cluster's RBAC narrows each role. With a provider or a proxy it must be given, and else it is roles."`
	RBACUserPrefix   string `group:"Tenants" placeholder:"PREFIX" help:"Put before a user's name in reviews, as the API server's --oidc-username-prefix."`
	RBACGroupsPrefix string `group:"Tenants" placeholder:"PREFIX" help:"Put before each group, as the API server's --oidc-groups-prefix."`
	EmbedSecretFile  string `group:"Tenants" placeholder:"FILE" help:"A secret with which a portal signs embed links of its own."`

	storeFlags
	EtcdCompaction         string        `group:"Store" enum:"auto,always,never" default:"auto" help:"Whether to compact an external etcd: auto (if it holds only Nodeyard's keys), always or never."`
	EtcdCompactionInterval time.Duration `group:"Store" default:"5m" help:"How often to, and so how long old revisions stay."`
	KeepDrains             time.Duration `group:"Store" default:"2160h" help:"How long finished drains and maintenances are kept (90 days)."`
	KeepAudit              time.Duration `group:"Store" default:"2160h" help:"How long audit entries are kept (90 days)."`
	KeepTimeline           time.Duration `group:"Store" default:"336h" help:"How long the timeline's entries are kept (14 days). 0 records none."`
	TimelineSize           uint32        `group:"Store" default:"256" help:"MiB of the store that the timeline may take."`

	VolumeWait   time.Duration `group:"Drains" default:"30s" help:"How long a drain waits for volumes to detach."`
	DrainClaim   time.Duration `group:"Drains" default:"45s" help:"How long a stopped Nodeyard's drain keeps others off its node."`
	PodName      string        `group:"Drains" placeholder:"NAME" help:"Nodeyard's own pod, which is evicted last. In a cluster: the host name."`
	PodNamespace string        `group:"Drains" placeholder:"NAME" help:"Its namespace. In a cluster: the service account's."`
	NotifyURL    string        `group:"Drains" placeholder:"URL" help:"A Slack-compatible webhook that hears when work starts, ends or needs a person."`

	MaintenanceWebhookURL   string        `group:"Maintenance" placeholder:"URL" help:"Called to do the work on each drained node."`
	MaintenanceGateURL      string        `group:"Maintenance" placeholder:"URL" help:"Must answer 200 before the next node is taken."`
	MaintenanceTokenFile    string        `group:"Maintenance" placeholder:"FILE" help:"A bearer token for both."`
	MaintenanceInterruption time.Duration `group:"Maintenance" default:"15m" help:"After a longer interruption, a maintenance waits for a person."`
	MaintenanceAlertQuery   string        `group:"Maintenance" default:"ALERTS{alertstate=\"firing\",severity=\"critical\"}" placeholder:"PROMQL" help:"With alertGate, nothing starts while this returns a series. By default: firing alerts of severity critical."`
	ActionNamespace         string        `group:"Maintenance" placeholder:"NAME" help:"Where the privileged pods of actions run. With none, actions are off."`
	ActionImage             string        `group:"Maintenance" placeholder:"IMAGE" help:"The image of those pods, which needs nsenter. In a cluster: Nodeyard's own."`
	ActionsDir              string        `group:"Maintenance" placeholder:"DIR" help:"Your own actions, *.yaml. reboot is built in."`
	NodeConditions          bool          `group:"Maintenance" help:"Keep Kubernetes' conditions for maintenance and drains on the Nodes."`

	HostTimeout          time.Duration `group:"Hosts" default:"60s" help:"The silence after which a host is unknown."`
	AutoCordonAfter      time.Duration `group:"Hosts" default:"0" help:"How long a check fails before the cordon; 0 only shows the advice."`
	AutoCordonMax        string        `group:"Hosts" default:"20%" help:"The most automatic cordons: a count, or a share of the nodes."`
	AutoCordonConditions []string      `group:"Hosts" placeholder:"TYPE" help:"Node conditions that count as a failed check while true."`
	OnboardCIDRs         []string      `group:"Hosts" name:"onboard-cidrs" placeholder:"CIDR" help:"The address ranges that onboarding may connect to. With none it is off."`
	RecipesDir           string        `group:"Hosts" placeholder:"DIR" help:"Your own onboarding recipes, *.yaml."`
	AgentBinariesDir     string        `group:"Hosts" placeholder:"DIR" help:"Builds for hosts of other systems, named nodeyard-OS-ARCHITECTURE."`
	KubernetesAptURL     string        `group:"Hosts" default:"https://pkgs.k8s.io/core:/stable:/v{minor}/deb/" placeholder:"URL" help:"A mirror of Kubernetes' Debian packages, for kubeadm-worker. {minor} stands for the cluster's version."`

	scopesGiven bool
}

// AfterApply is kong's hook, from which a flag that was given can be told from its default.
func (f *flags) AfterApply(parsed *kong.Context) error {
	isScopes := func(given *kong.Path) bool { return given.Flag != nil && given.Flag.Name == "oidc-scopes" }
	f.scopesGiven = slices.ContainsFunc(parsed.Path, isScopes) || os.Getenv("NODEYARD_OIDC_SCOPES") != ""
	return nil
}

type storeFlags struct {
	DataDir       string   `group:"Store" default:"${dataDir}" help:"The embedded etcd's folder."`
	DataReserve   int64    `group:"Store" default:"200" placeholder:"MIB" help:"The free disk space, in MiB, below which it takes no write (200)."`
	DataQuota     int64    `group:"Store" default:"2048" placeholder:"MIB" help:"The size, in MiB, that its database is kept under (2048). Near it, the oldest history goes."`
	EtcdEndpoints []string `group:"Store" placeholder:"URL" help:"An external etcd instead, for several replicas. Never the cluster's own."`
	EtcdCAFile    string   `group:"Store" placeholder:"FILE" help:"The authority of its certificate."`
	EtcdCertFile  string   `group:"Store" placeholder:"FILE" help:"A client certificate for it."`
	EtcdKeyFile   string   `group:"Store" placeholder:"FILE" help:"That certificate's key."`
	EtcdUsername  string   `group:"Store" placeholder:"NAME" help:"A user for it."`
	EtcdPassword  string   `group:"Store" placeholder:"SECRET" help:"That user's password."`
}

func (f storeFlags) store() store.Config {
	return store.Config{
		DataDir: f.DataDir, Reserve: mebibytes(f.DataReserve), Quota: mebibytes(f.DataQuota),
		Endpoints: f.EtcdEndpoints, Username: f.EtcdUsername, Password: f.EtcdPassword,
		CAFile: f.EtcdCAFile, CertFile: f.EtcdCertFile, KeyFile: f.EtcdKeyFile,
	}
}

func mebibytes(count int64) int64 { return min(count, math.MaxInt64>>20) << 20 }

// prefix reads "-" as none, as the API server does.
func prefix(flag string) string {
	if flag == "-" {
		return ""
	}
	return flag
}

func (f flags) config() web.Config {
	storage := f.store()
	storage.Compaction, storage.CompactionInterval = store.Compaction(f.EtcdCompaction), f.EtcdCompactionInterval
	return web.Config{
		Clusters: cluster.Contexts{
			Target: cluster.Target{Kubeconfig: f.Kubeconfig, Context: f.Context, Name: f.ClusterName, ReadOnly: f.ReadOnly},
			Names:  f.Contexts, ReadOnlyNames: f.ReadOnlyContexts,
		},
		Store: storage,
		Drains: drain.Config{
			Self: cluster.OwnPod(types.NamespacedName{Namespace: f.PodNamespace, Name: f.PodName}),
			Keep: f.KeepDrains, VolumeWait: f.VolumeWait, ClaimFor: f.DrainClaim,
		},
		HostTimeout: f.HostTimeout, OnboardCIDRs: f.OnboardCIDRs, RecipesDir: f.RecipesDir, AgentBinariesDir: f.AgentBinariesDir, KubernetesAptURL: f.KubernetesAptURL,
		Health:    autocordon.Config{After: f.AutoCordonAfter, Max: intstr.Parse(f.AutoCordonMax), Conditions: f.AutoCordonConditions},
		NotifyURL: f.NotifyURL, AlertQuery: f.MaintenanceAlertQuery, ActionsDir: f.ActionsDir, NodeConditions: f.NodeConditions,
		Maintenance: maintenance.Config{
			WebhookURL: f.MaintenanceWebhookURL, GateURL: f.MaintenanceGateURL, TokenFile: f.MaintenanceTokenFile,
			Interruption: f.MaintenanceInterruption, Keep: f.KeepDrains,
			Actions: action.Config{Namespace: f.ActionNamespace, Image: f.ActionImage},
		},
		OIDC: access.OIDCConfig{
			Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret, Scopes: f.OIDCScopes, GroupsClaim: f.OIDCGroupsClaim,
			UsernameClaim: f.OIDCUsernameClaim, GroupsScopeOptional: !f.scopesGiven,
		},
		Roles:           access.GroupRoles{Admins: f.OIDCAdminGroups, Operators: f.OIDCOperatorGroups, Viewers: f.OIDCViewerGroups},
		ProxyUserHeader: f.ProxyUserHeader, ProxyGroupsHeader: f.ProxyGroupsHeader, EmbedSecretFile: f.EmbedSecretFile,
		Authorization: web.Authorization(f.Authorization), RBAC: rbac.Config{UserPrefix: prefix(f.RBACUserPrefix), GroupsPrefix: prefix(f.RBACGroupsPrefix)},
		OwnerLabel: f.OwnerLabel, DiskStats: f.DiskStats, PrometheusURL: f.PrometheusURL, PrometheusTokenFile: f.PrometheusTokenFile,
		Listen: f.Listen, PublicURL: f.PublicURL, TLSCertFile: f.TLSCertFile, TLSKeyFile: f.TLSKeyFile,
		FrameAncestors: f.FrameAncestors, TrustedProxies: f.TrustedProxies, Sockets: f.MaxSockets, SocketsPerUser: f.MaxSocketsPerUser,
		TokensFile: f.TokensFile, AnonymousViewers: f.Anonymous == "viewer", SessionLifetime: f.SessionLifetime, KeepAudit: f.KeepAudit,
		Timeline: timeline.Config{Keep: f.KeepTimeline, MaxBytes: int64(f.TimelineSize) << 20},
	}
}
