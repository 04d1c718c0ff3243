// Nodeyard is a web dashboard that shows, cordons and drains Kubernetes nodes.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/action"
	"github.com/nodeyard/nodeyard/services/agent"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/health"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web"
)

type commands struct {
	Serve   serve     `cmd:"" default:"withargs" help:"Serve the dashboard for a cluster (the default)."`
	Demo    demo      `cmd:"" help:"Serve the dashboard for a throwaway cluster of its own."`
	Agent   hostAgent `cmd:"" help:"Report this host's facts and checks to a server."`
	Backup  backup    `cmd:"" help:"Write the store of a stopped Nodeyard, or an external one, to a file."`
	Restore restore   `cmd:"" help:"Fill an empty store from a backup."`
	Version version   `cmd:"" help:"Print the version."`
}

type flags struct {
	Kubeconfig  string `group:"Cluster" placeholder:"FILE" help:"As for kubectl: else KUBECONFIG, the home file, then in-cluster."`
	Context     string `group:"Cluster" placeholder:"NAME" help:"The kubeconfig's context to use."`
	ClusterName string `group:"Cluster" placeholder:"NAME" help:"What the pages call the cluster, instead of the context's name."`
	ReadOnly    bool   `group:"Cluster" help:"Change nothing in the cluster, for anyone."`

	DiskStats           bool   `group:"Sources" help:"Read disk use from the kubelets. Needs nodes/proxy, which also allows exec on nodes."`
	PrometheusURL       string `group:"Sources" placeholder:"URL" help:"A Prometheus that scrapes /metrics, for charts past an hour and for the alert gate."`
	PrometheusTokenFile string `group:"Sources" placeholder:"FILE" help:"A bearer token for it."`

	Listen            string   `group:"Serving" default:"127.0.0.1:8080" help:"The address to listen on."`
	PublicURL         string   `group:"Serving" placeholder:"URL" help:"Where users reach it. Everything is served under its path."`
	TLSCertFile       string   `group:"Serving" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	TLSKeyFile        string   `group:"Serving" placeholder:"FILE" help:"The certificate's key."`
	FrameAncestors    []string `group:"Serving" placeholder:"ORIGIN" help:"Origins that may frame embed links."`
	TrustedProxies    []string `group:"Serving" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For names the client."`
	MaxSockets        int      `group:"Serving" default:"5000" help:"The most websockets open in all."`
	MaxSocketsPerUser int      `group:"Serving" default:"1000" help:"The most for one user, embed link or anonymous address."`

	TokensFile         string        `group:"Sign-in" placeholder:"FILE" help:"Lines of token,name,role. Else a sign-in link is printed."`
	Anonymous          string        `group:"Sign-in" enum:"none,viewer" default:"none" help:"The role of whoever isn't signed in: none or viewer."`
	SessionLifetime    time.Duration `group:"Sign-in" default:"12h" help:"How long a sign-in lasts."`
	OIDCIssuer         string        `group:"Sign-in" placeholder:"URL" help:"An OpenID Connect provider."`
	OIDCClientID       string        `group:"Sign-in" placeholder:"ID" help:"Nodeyard's client at the provider."`
	OIDCClientSecret   string        `group:"Sign-in" placeholder:"SECRET" help:"Its secret, if it has one."`
	OIDCScopes         []string      `group:"Sign-in" default:"openid,profile,email,groups" help:"The scopes to ask for."`
	OIDCGroupsClaim    string        `group:"Sign-in" default:"groups" help:"The ID token's claim that lists groups."`
	OIDCAdminGroups    []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are admins."`
	OIDCOperatorGroups []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are operators."`
	OIDCViewerGroups   []string      `group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are viewers."`

	storeFlags
	EtcdCompaction         string        `group:"Store" enum:"auto,always,never" default:"auto" help:"Whether to compact an external etcd: auto (if it holds only Nodeyard's keys), always or never."`
	EtcdCompactionInterval time.Duration `group:"Store" default:"5m" help:"How often to, and so how long old revisions stay."`
	KeepDrains             time.Duration `group:"Store" default:"2160h" help:"How long finished drains and maintenances are kept (90 days)."`
	KeepAudit              time.Duration `group:"Store" default:"2160h" help:"How long audit entries are kept (90 days)."`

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

func (f flags) config() web.Config {
	storage := f.store()
	storage.Compaction, storage.CompactionInterval = store.Compaction(f.EtcdCompaction), f.EtcdCompactionInterval
	return web.Config{
		Cluster: cluster.Target{Kubeconfig: f.Kubeconfig, Context: f.Context, Name: f.ClusterName, ReadOnly: f.ReadOnly},
		Store:   storage,
		Drains: drain.Config{
			Self: cluster.OwnPod(types.NamespacedName{Namespace: f.PodNamespace, Name: f.PodName}),
			Keep: f.KeepDrains, VolumeWait: f.VolumeWait, ClaimFor: f.DrainClaim,
		},
		HostTimeout: f.HostTimeout, OnboardCIDRs: f.OnboardCIDRs, RecipesDir: f.RecipesDir, AgentBinariesDir: f.AgentBinariesDir, KubernetesAptURL: f.KubernetesAptURL,
		Health:    health.Config{After: f.AutoCordonAfter, Max: intstr.Parse(f.AutoCordonMax), Conditions: f.AutoCordonConditions},
		NotifyURL: f.NotifyURL, AlertQuery: f.MaintenanceAlertQuery, ActionsDir: f.ActionsDir, NodeConditions: f.NodeConditions,
		Maintenance: maintenance.Config{
			WebhookURL: f.MaintenanceWebhookURL, GateURL: f.MaintenanceGateURL, TokenFile: f.MaintenanceTokenFile,
			Interruption: f.MaintenanceInterruption, Keep: f.KeepDrains,
			Actions: action.Config{Namespace: f.ActionNamespace, Image: f.ActionImage},
		},
		OIDC: access.OIDCConfig{
			Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret, Scopes: f.OIDCScopes, GroupsClaim: f.OIDCGroupsClaim,
			Groups: access.GroupRoles{Admins: f.OIDCAdminGroups, Operators: f.OIDCOperatorGroups, Viewers: f.OIDCViewerGroups},
		},
		DiskStats: f.DiskStats, PrometheusURL: f.PrometheusURL, PrometheusTokenFile: f.PrometheusTokenFile,
		Listen: f.Listen, PublicURL: f.PublicURL, TLSCertFile: f.TLSCertFile, TLSKeyFile: f.TLSKeyFile,
		FrameAncestors: f.FrameAncestors, TrustedProxies: f.TrustedProxies, Sockets: f.MaxSockets, SocketsPerUser: f.MaxSocketsPerUser,
		TokensFile: f.TokensFile, AnonymousViewers: f.Anonymous == "viewer", SessionLifetime: f.SessionLifetime, KeepAudit: f.KeepAudit,
	}
}

type serve struct{ flags }

func (s *serve) Run(ctx context.Context) error {
	config := s.config()
	listener, err := web.Listen(ctx, config)
	if err != nil {
		return err
	}
	server, err := web.New(ctx, config, listener)
	if err != nil {
		return err
	}
	return run(ctx, server, listener)
}

func run(ctx context.Context, server *web.Server, listener *web.Listener) error {
	fmt.Printf("Nodeyard serves cluster %s at %s/\n", server.ClusterName(), listener.URL())
	if link := listener.SignInLink(); link != "" {
		fmt.Printf("Sign in as admin: %s\n", link)
	}
	return server.Serve(ctx)
}

type demo struct{ flags }

func (d *demo) Run(ctx context.Context) error {
	config := d.config()
	listener, err := web.Listen(ctx, config)
	if err != nil {
		return err
	}
	binaries, err := lab.FindBinaries(ctx, os.Stdout)
	if err != nil {
		return err
	}
	fmt.Println("Starting a Kubernetes control plane with simulated kubelets...")
	demoLab, err := lab.Start(ctx, lab.Options{Binaries: binaries, Name: "demo", Metrics: true, PodStart: 2 * time.Second, PodStop: 2 * time.Second})
	if err != nil {
		return err
	}
	defer demoLab.Stop()
	fmt.Println("Adding nodes and workloads...")
	if err := demoLab.SeedDemo(ctx); err != nil {
		return err
	}
	fmt.Printf("For kubectl: export KUBECONFIG=%s\nCtrl-C stops and removes all of it.\n", demoLab.Kubeconfig)

	// Whatever the flags and the environment say, the user's own cluster and store stay untouched.
	config.Cluster.Kubeconfig, config.Cluster.Context, config.Cluster.Name = demoLab.Kubeconfig, "", ""
	config.Store = store.Config{DataDir: demoLab.Path("nodeyard"), Quota: config.Store.Quota}
	config.DiskStats, config.NodeConditions = true, true
	config.Maintenance.Actions = action.Config{Namespace: lab.DemoActionNamespace, Image: "nodeyard"}
	listener.AddDemoActions()
	server, err := web.New(ctx, config, listener)
	if err != nil {
		return err
	}
	server.SeedDemo()
	fmt.Printf("Once signed in, watch a pool get patched: %s\n", listener.DemoNightLink(time.Now()))
	return run(ctx, server, listener)
}

type hostAgent struct {
	Server    string `required:"" placeholder:"URL" help:"Nodeyard's public address."`
	TokenFile string `required:"" placeholder:"FILE" help:"This host's token."`
	Config    string `placeholder:"FILE" help:"The interval and the checks, in YAML."`
	CAFile    string `placeholder:"FILE" help:"The authority of the server's certificate, if the system lacks it."`
}

func (a *hostAgent) Run(ctx context.Context) error {
	config, badConfig := agent.LoadConfig(a.Config)
	send, err := agent.NewSender(a.Server, a.TokenFile, a.CAFile)
	if err = cmp.Or(badConfig, err); err == nil {
		agent.Run(ctx, config, agent.Facts(ownVersion()), send)
	}
	return err
}

type backup struct {
	storeFlags
	File string `arg:"" help:"The file to create."`
}

func (b *backup) Run(ctx context.Context) error {
	file, err := os.OpenFile(b.File, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a backup overwrites no file; choose another name", b.File)
	}
	if err != nil {
		return err
	}
	if err = cmp.Or(store.BackupAll(ctx, b.store(), file), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(b.File)
	}
	return explainInterruption(ctx, err, "the backup was interrupted, and no file was written")
}

// interruptedError is the failure of a command that a signal stopped before it was done. For a server, a signal is the normal end.
type interruptedError string

func (e interruptedError) Error() string { return string(e) }

func explainInterruption(ctx context.Context, err error, message string) error {
	if err != nil && ctx.Err() != nil {
		return interruptedError(message)
	}
	return err
}

type restore struct {
	storeFlags
	File *os.File `arg:"" help:"The backup, or - for standard input."`
}

func (r *restore) Run(ctx context.Context) error {
	count, err := store.Restore(ctx, r.store(), r.File)
	if err == nil {
		fmt.Printf("Restored %d records.\n", count)
	}
	return explainInterruption(ctx, err, "the restore was interrupted; run it again")
}

type version struct{}

func (version) Run() error {
	_, err := fmt.Println("nodeyard", ownVersion(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return err
}

// ownVersion is the tag or commit that Go stamped into the build.
func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

func parserOptions(dataHome string) []kong.Option {
	return []kong.Option{
		kong.Name("nodeyard"),
		kong.Description("Shows, cordons and drains Kubernetes nodes. \"nodeyard serve --help\" lists the flags."),
		kong.DefaultEnvars("NODEYARD"),
		kong.Vars{"dataDir": filepath.Join(dataHome, "nodeyard")},
	}
}

func main() { os.Exit(execute()) }

func execute() int {
	// The image links this name to the program, for the pods of actions.
	if filepath.Base(os.Args[0]) == "nsenter" {
		fmt.Fprintln(os.Stderr, "nsenter:", action.Nsenter(os.Args[1:]))
		const cannotRun = 126
		return cannotRun
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	tuneCollector()
	klog.SetLogger(logr.Discard()) // client-go's errors come back to us, and are said once.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends it at once.

	command := kong.Parse(&commands{}, append(parserOptions(xdg.DataHome), kong.BindTo(ctx, (*context.Context)(nil)))...)
	err := command.Run()
	if _, interrupted := errors.AsType[interruptedError](err); interrupted || err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "nodeyard:", err)
		return 1
	}
	return 0
}
