package maintenance

import (
	"net/url"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/notify"
)

// Config holds the settings of maintenances.
type Config struct {
	WebhookURL   string        `name:"maintenance-webhook-url" group:"Maintenance" placeholder:"URL" help:"Called to do the work on each drained node."`
	GateURL      string        `name:"maintenance-gate-url" group:"Maintenance" placeholder:"URL" help:"Must answer 200 before the next node is taken."`
	TokenFile    string        `name:"maintenance-token-file" group:"Maintenance" placeholder:"FILE" help:"A bearer token for both."`
	Interruption time.Duration `name:"maintenance-interruption" group:"Maintenance" default:"15m" help:"After a longer interruption, a maintenance waits for a person."`
	AlertQuery   string        `name:"maintenance-alert-query" group:"Maintenance" default:"ALERTS{alertstate=\"firing\",severity=\"critical\"}" placeholder:"PROMQL" help:"The alert gate is closed while this returns a series. By default: firing alerts of severity critical."`
	Actions      action.Config `embed:""`

	// Keep is how long a finished maintenance is kept.
	Keep    time.Duration `kong:"-"`
	Cluster string        `kong:"-"`
	// Alerts is nil without a Prometheus.
	Alerts *alerts.Source     `kong:"-"`
	Chat   *notify.Chat       `kong:"-"`
	Clock  clock.PassiveClock `kong:"-"`
}

// Check refuses bad settings.
func (c Config) Check() error {
	switch {
	case c.WebhookURL != "" && c.TokenFile == "":
		return fault.BadFlag("--maintenance-webhook-url needs --maintenance-token-file, so that the webhook can tell Nodeyard's calls from others.")
	case strings.TrimSpace(c.AlertQuery) == "":
		return fault.BadFlag("--maintenance-alert-query must not be empty.")
	case c.Interruption < 5*time.Second:
		return fault.BadFlag("--maintenance-interruption must be at least 5s.")
	}
	if err := outbound.CheckURL("--maintenance-webhook-url", c.WebhookURL); err != nil {
		return err
	}
	if err := outbound.CheckURL("--maintenance-gate-url", c.GateURL); err != nil {
		return err
	}
	return outbound.CheckTokenFile(c.TokenFile)
}

// CheckForSeveralClusters refuses the settings that suit only one cluster.
func (c Config) CheckForSeveralClusters() error {
	if c.Actions.Namespace != "" && c.Actions.Image == "" {
		return fault.BadFlag("With several clusters, --action-namespace needs --action-image.")
	}
	if gate, err := url.Parse(c.GateURL); err == nil && gate.Query().Has("cluster") {
		return fault.BadFlag("With several clusters, Nodeyard tells the gate which one is meant. Take cluster= out of --maintenance-gate-url.")
	}
	return nil
}
