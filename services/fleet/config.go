package fleet

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// Config holds the settings that all clusters share. Each is declared once, with its flag, by the service that uses it.
type Config struct {
	Clusters cluster.Contexts `embed:""`

	DiskStats           bool   `group:"Sources" help:"Read disk use from the kubelets. Needs nodes/proxy, which also allows exec on nodes."`
	PrometheusURL       string `group:"Sources" placeholder:"URL" help:"A Prometheus that scrapes /metrics, for charts past an hour and for the alert gate."`
	PrometheusTokenFile string `group:"Sources" placeholder:"FILE" help:"A bearer token for it."`
	OwnerLabel          string `group:"Sources" default:"team" placeholder:"KEY" help:"The label that names the owner of a workload or a namespace (team)."`

	RBAC        rbac.Config        `embed:""`
	Links       query.LinkConfig   `embed:""`
	Portals     embeds.Portals     `embed:""`
	Store       store.Config       `embed:""`
	Upkeep      store.Upkeep       `embed:""`
	Audit       audit.Config       `embed:""`
	Timeline    timeline.Config    `embed:""`
	Drains      drain.Config       `embed:""`
	OwnPod      cluster.OwnPod     `embed:""`
	Chat        notify.Config      `embed:""`
	Maintenance maintenance.Config `embed:""`
	Policies    policy.Config      `embed:""`
	Hosts       hosts.Config       `embed:""`
	AutoCordon  autocordon.Config  `embed:""`
	Onboard     onboard.Config     `embed:""`

	NodeConditions bool `group:"Maintenance" help:"Keep Kubernetes' conditions for maintenance and drains on the Nodes."`

	// Command is set if the process runs for one command, and is no server.
	Command Command          `kong:"-"`
	Clock   clock.WithTicker `kong:"-"`
	// SiteURL is where users reach the pages of a context's cluster.
	SiteURL func(context string, oneOfSeveral bool) string `kong:"-"`
	// Prepare, if set, gets each runtime before it runs. It returns a loop to run beside the runtime.
	Prepare func(context.Context, *Runtime) (func(context.Context), error) `kong:"-"`
}

// Command is what a process does that is no server. It runs no controller but that of its own drain, so it changes nothing else.
type Command string

// The commands.
const (
	Plan      Command = "plan"
	Drain     Command = "drain"
	Readiness Command = "readiness"
)

// Load checks the settings, and reads the files that they name. It connects to nothing.
func (c *Config) Load() error {
	c.Store.Upkeep = c.Upkeep
	c.Store.InMemory, c.Drains.KnowsNoOtherWork = c.Command != "", c.Command != ""
	for _, check := range []func() error{
		c.checkSources, c.RBAC.Check, c.Links.Check, c.Portals.Check, c.Store.Check, c.Audit.Check, c.Timeline.Check, c.Drains.Check,
		c.Maintenance.Check, c.Maintenance.Actions.Load, c.Policies.Check, c.Hosts.Check, c.AutoCordon.Check, c.Onboard.Load, c.Chat.Load,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkSources() error {
	if len(validation.IsQualifiedName(c.OwnerLabel)) > 0 {
		return fault.BadFlag("--owner-label must be the key of a label, not %q.", c.OwnerLabel)
	}
	if err := outbound.CheckURL("--prometheus-url", c.PrometheusURL); err != nil {
		return err
	}
	return outbound.CheckTokenFile(c.PrometheusTokenFile)
}

func (c *Config) targets() ([]cluster.Target, error) {
	targets, err := c.Clusters.Targets()
	if err != nil || len(targets) == 1 {
		return targets, err
	}
	return targets, c.Maintenance.CheckForSeveralClusters()
}
