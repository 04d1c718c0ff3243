package onboard

import (
	"context"
	"net/netip"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// Config holds the settings of onboarding.
type Config struct {
	CIDRs            []string `name:"onboard-cidrs" group:"Hosts" placeholder:"CIDR" help:"The address ranges that onboarding may connect to. With none it is off."`
	RecipesDir       string   `group:"Hosts" placeholder:"DIR" help:"Your own onboarding recipes, *.yaml."`
	BinariesDir      string   `name:"agent-binaries-dir" group:"Hosts" placeholder:"DIR" help:"Builds for hosts of other systems, named nodeyard-OS-ARCHITECTURE."`
	KubernetesAptURL string   `group:"Hosts" default:"https://pkgs.k8s.io/core:/stable:/v{minor}/deb/" placeholder:"URL" help:"A mirror of Kubernetes' Debian packages, for kubeadm-worker. {minor} stands for the cluster's version."`

	Ranges  []netip.Prefix `kong:"-"`
	Recipes []Recipe       `kong:"-"`
	// Server is where agents reach Nodeyard.
	Server string             `kong:"-"`
	Clock  clock.PassiveClock `kong:"-"`
}

// Load checks the settings, and fills in the ranges and the recipes.
func (c *Config) Load() (err error) {
	if err := outbound.CheckURL("--kubernetes-apt-url", c.KubernetesAptURL); err != nil {
		return err
	}
	if c.Ranges, err = outbound.ParseRanges("--onboard-cidrs", c.CIDRs); err != nil {
		return err
	}
	c.Recipes, err = LoadRecipes(c.RecipesDir)
	return err
}

// Service starts and reports runs.
type Service struct {
	config     Config
	conn       *cluster.Connection
	model      *cluster.Model
	hosts      *hosts.Service
	operations operation.Executor

	store         *store.Scope
	records       *store.Journal[Onboarding, Step, summary]
	commands      store.Collection[command]
	commandMirror *store.Mirror[command, command]
	leases        *store.Leases

	open *openRuns
}

// Deps are what the service is built on.
type Deps struct {
	Store      *store.Scope
	Conn       *cluster.Connection
	Model      *cluster.Model
	Hosts      *hosts.Service
	Operations operation.Executor
}

// New loads the stored runs. Run follows them, and the controllers carry them out.
func New(ctx context.Context, config Config, deps Deps) (_ *Service, err error) {
	s := &Service{
		config: config, conn: deps.Conn, model: deps.Model, hosts: deps.Hosts, operations: deps.Operations, store: deps.Store, open: newOpenRuns(),
		commands: store.NewCollection[command](deps.Store, "onboarding-orders", 1),
	}
	if s.records, err = store.NewJournal(ctx, deps.Store, journal); err != nil {
		return nil, err
	}
	if s.commandMirror, err = store.NewMirror(ctx, s.commands, store.Whole); err != nil {
		return nil, err
	}
	s.leases, err = store.NewLeases(ctx, deps.Store, "onboarding-leases")
	return s, err
}

// Run follows the store until ctx ends.
func (s *Service) Run(ctx context.Context) {
	background.All(ctx, s.records.Run, s.commandMirror.Run, s.leases.Run)
}

// Packing archives the runs that have ended. It is for the elected replica.
func (s *Service) Packing() controller.Controller {
	return controller.Packing("onboarding", s.records, store.PackAfter)
}

// Enabled reports whether any address range is allowed.
func (s *Service) Enabled() bool { return len(s.config.Ranges) > 0 }

// Recipes lists the recipes.
func (s *Service) Recipes() []Recipe { return s.config.Recipes }

// Get returns a host's latest run. Its output is for admins alone.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Onboarding, error) {
	host, err := s.hosts.Get(name)
	if err := s.operations.Policy.Check(caller, access.ManageHosts); err != nil {
		return Onboarding{}, err
	}
	if err != nil {
		return Onboarding{}, err
	}
	record, err := s.records.Get(ctx, host.ID)
	if err == nil && record.Revision == 0 {
		err = fault.New(fault.NotFound, "onboarding-not-found", "%s has not been onboarded.", name)
	}
	return record.Value, err
}

// Stream sends a run as it is, and again after each change, and returns nil once it has ended.
func (s *Service) Stream(ctx context.Context, o Onboarding, send func(Onboarding) error) error {
	for {
		if err := send(o); err != nil || o.State != Running {
			return err
		}
		if !s.records.Changes().Await(ctx, func() bool {
			now, unarchived := s.records.Digest(o.HostID)
			heading, _ := s.records.Heading(o.HostID)
			// On a replica that is behind, an earlier run may still show.
			return now.serial > o.Serial || !unarchived && heading.Ended.After(o.Started)
		}) {
			return ctx.Err()
		}
		record, err := s.records.Get(ctx, o.HostID)
		if err != nil {
			return err
		}
		o = record.Value
	}
}

// Approve lets a run go on that waits after its survey.
func (s *Service) Approve(ctx context.Context, caller access.Caller, name string) error {
	return s.storeCommand(ctx, caller, "approve-onboarding", name, command{Approved: true})
}

// Cancel stops a run, and the script that it is running.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, name string) error {
	return s.storeCommand(ctx, caller, "cancel-onboarding", name, command{CancelledBy: caller.Name})
}

func (s *Service) storeCommand(ctx context.Context, caller access.Caller, action, name string, given command) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, audit.Change{Action: action, Target: hosts.Target(name)}, func(ctx context.Context) error {
		o, err := s.Get(ctx, caller, name)
		if err != nil {
			return err
		}
		earlier, err := s.commands.Get(ctx, o.HostID)
		if err != nil {
			return err
		}
		given.Run = o.ID
		if o.State != Running || earlier.Value.Run == o.ID && earlier.Value.CancelledBy != "" {
			return fault.New(fault.Conflict, "onboarding-ended", "The onboarding of %s has ended or was cancelled.", name)
		}
		_, err = s.store.Commit(ctx, s.commands.Unchanged(o.HostID, earlier.Revision), s.commands.Put(o.HostID, given))
		return err
	})
}

// ForgetKey lets a reinstalled host show a new key, which must then be confirmed.
func (s *Service) ForgetKey(ctx context.Context, caller access.Caller, name string) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, audit.Change{Action: "forget-host-key", Target: hosts.Target(name)}, func(ctx context.Context) error {
		return s.hosts.Amend(ctx, name, func(h *hosts.Host) ([]store.TxnOp, error) {
			h.HostKey = ""
			return nil, nil
		})
	})
}
