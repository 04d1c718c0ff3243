package maintenance

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	maxNodes          = 1000
	defaultReturn     = 30 * 60
	maxSeconds        = 7 * 24 * 60 * 60
	maxExcludeSeconds = 60 * 60
	maxLeadTime       = 90 * 24 * time.Hour
	maxVersionLength  = 256
	maxIgnoredAlerts  = 100
	maxAlertName      = 1000
)

// Request asks for a maintenance.
type Request struct {
	Nodes          []string            `json:"nodes"`
	LabelSelector  string              `json:"labelSelector"`
	Match          Match               `json:"match"`
	Reason         string              `json:"reason"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
	AfterDrain     AfterDrain          `json:"afterDrain"`
	Options        rules.Options       `json:"options"`
	SoakSeconds    int64               `json:"soakSeconds"`
	// ReturnTimeoutSeconds of 0 is half an hour.
	ReturnTimeoutSeconds int64 `json:"returnTimeoutSeconds"`

	// ExcludeFromLoadBalancersSeconds is how long before its work a node gets Kubernetes' exclude label. Nil is never.
	ExcludeFromLoadBalancersSeconds *int64 `json:"excludeFromLoadBalancersSeconds"`
	// NotBefore is in RFC 3339. It is text here, so that a bad one is refused by its name.
	NotBefore string         `json:"notBefore"`
	Window    *window.Window `json:"window"`
	OnBlocked OnBlocked      `json:"onBlocked"`
	// AlertGate is on by default if the server has a Prometheus.
	AlertGate    *bool    `json:"alertGate"`
	IgnoreAlerts []string `json:"ignoreAlerts"`
	Action       string   `json:"action"`
	Expect       Versions `json:"expect"`
}

var errNoPrometheus = invalid("alertGate needs a server that was started with --prometheus-url.")

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-maintenance", format, args...)
}

// policy has the request's options, with those that its work implies.
func (r Request) policy() (rules.Policy, error) {
	policy, err := r.Options.Check()
	policy.InMaintenance = true
	if r.AfterDrain == Replace {
		policy.WaitForNewNodes, policy.DeletesNode = true, true
	}
	return policy, err
}

// resolve checks a request, and returns its record and the nodes that need the work, in order.
func (s *Service) resolve(r Request, now time.Time) (*Maintenance, []*cluster.Node, error) {
	policy, err := r.policy()
	m := &Maintenance{
		State: Running, Reason: r.Reason, Options: policy.Options, AfterDrain: cmp.Or(r.AfterDrain, Confirm),
		SoakSeconds: r.SoakSeconds, ReturnSeconds: cmp.Or(r.ReturnTimeoutSeconds, defaultReturn), ExcludeSeconds: r.ExcludeFromLoadBalancersSeconds,
		OnBlocked: r.OnBlocked, AlertGate: ptr.Deref(r.AlertGate, s.HasAlerts()), IgnoreAlerts: lo.Compact(lo.Uniq(r.IgnoreAlerts)), Expect: r.Expect,
		LabelSelector: r.LabelSelector, Match: r.Match, Started: now, LastReconciled: now,
	}
	if err != nil {
		return nil, nil, err
	}
	if err := s.check(r); err != nil {
		return nil, nil, err
	}
	if err := m.setSchedule(r, now, s.config.Interruption); err != nil {
		return nil, nil, err
	}
	if err := m.setAction(r, s.config.Actions); err != nil {
		return nil, nil, err
	}
	selected, err := s.selection(r)
	if err != nil {
		return nil, nil, err
	}
	for _, node := range selected {
		n := newNode(node)
		m.skipIfComplying(&n, node, now)
		m.Nodes = append(m.Nodes, n)
	}
	if m.Limit, err = limitOf(r.MaxUnavailable, len(selected)); err != nil {
		return nil, nil, err
	}
	nodes := slices.DeleteFunc(selected, m.complies)
	if err := m.checkSystems(s.model, nodes); err != nil {
		return nil, nil, err
	}
	return m, nodes, m.setFirstWait(s.config, nodes, now)
}

// setSchedule allows for a start that was missed by no more than an interruption may last.
func (m *Maintenance) setSchedule(r Request, now time.Time, interruption time.Duration) (err error) {
	if r.Window != nil {
		if _, err := r.Window.Check(); err != nil {
			return err
		}
		m.Window = *r.Window
		// An empty list would be stored as none, and then differ from the reservation's.
		if len(m.Window.Days) == 0 {
			m.Window.Days = nil
		}
	}
	if r.NotBefore == "" {
		return nil
	}
	notBefore, err := time.Parse(time.RFC3339, r.NotBefore)
	switch {
	case err != nil:
		return invalid("notBefore must be a time in RFC 3339, such as 2027-01-04T22:00:00+01:00, not %q.", phrase.Clip(r.NotBefore, 64))
	case now.Sub(notBefore) > max(interruption, time.Minute):
		return invalid("The start, %s, has passed. Give a later one, or none to start at once.", notBefore.Format("2 January 2006 15:04 -07:00"))
	case notBefore.Sub(now) > maxLeadTime:
		return invalid("The start may be at most 90 days ahead, since the nodes are reserved from now on.")
	}
	m.NotBefore = notBefore.UTC()
	return nil
}

// setFirstWait refuses a window that is too short for any of the nodes.
func (m *Maintenance) setFirstWait(config Config, nodes []*cluster.Node, now time.Time) error {
	estimate, schedule := m.estimator(config), m.schedule()
	for i, node := range nodes {
		length := estimate.likelyDuration(node)
		start, fits := schedule.nextStart(now, length)
		if !fits {
			return invalid("%s", windowTooShort(node.Name, length))
		}
		if i == 0 && start.After(now) {
			m.Wait = m.waitForSchedule(now, start)
			m.Wait.Since = now
		}
	}
	return nil
}

func (m *Maintenance) setAction(r Request, config action.Config) error {
	if r.AfterDrain != RunAction && r.Action == "" {
		return nil
	}
	a, found := config.Catalog.Find(r.Action)
	switch {
	case r.AfterDrain != RunAction:
		return invalid("An action needs afterDrain to be action.")
	case config.Namespace == "":
		return errActionsOff
	case !found:
		var names []string
		for _, known := range config.Catalog {
			names = append(names, known.Name)
		}
		return invalid("action must be one of %s, not %q.", phrase.List(names, ", "), phrase.Clip(r.Action, 64))
	}
	m.Action, m.ActionDigest = a.Name, a.Digest()
	return nil
}

func newNode(node *cluster.Node) Node {
	return Node{Name: node.Name, UID: node.UID, Zone: node.Zone, Phase: Queued}
}

func (s *Service) check(r Request) error {
	switch exclude := ptr.Deref(r.ExcludeFromLoadBalancersSeconds, 0); {
	case r.Options.PodSelector != "":
		return invalid("A maintenance takes no podSelector: a half-drained node must not be rebooted.")
	case len(r.Options.ForceOutFor) > 0:
		return invalid("A maintenance takes no forceOutFor, since it drains only nodes that are Ready. Drain that node by itself first.")
	case !slices.Contains([]AfterDrain{"", Confirm, Reboot, Webhook, RunAction, Replace, None}, r.AfterDrain):
		return invalid("afterDrain must be confirm, reboot, webhook, action, replace or none, not %q.", phrase.Clip(string(r.AfterDrain), 64))
	case r.AfterDrain == Webhook && !s.HasWebhook():
		return invalid("afterDrain webhook needs a server that was started with --maintenance-webhook-url.")
	case !ptr.Deref(r.Options.KeepNode, true):
		return invalid("A maintenance always keeps its nodes from autoscalers, so keepNode can't be false.")
	case exclude < 0 || exclude > maxExcludeSeconds:
		return invalid("excludeFromLoadBalancersSeconds must be from 0 to %d seconds (an hour).", maxExcludeSeconds)
	case r.SoakSeconds < 0 || r.SoakSeconds > maxSeconds:
		return invalid("soakSeconds must be from 0 to %d seconds (a week).", maxSeconds)
	case r.ReturnTimeoutSeconds < 0 || r.ReturnTimeoutSeconds > maxSeconds:
		return invalid("returnTimeoutSeconds must be from 0 to %d seconds (a week).", maxSeconds)
	case len(r.Nodes) > 0 && r.LabelSelector != "":
		return invalid("Give nodes or a labelSelector, not both.")
	case len(r.Nodes) > 0 && !r.Match.IsZero():
		return invalid("Give nodes or a match, not both.")
	case !slices.Contains([]OnBlocked{"", PauseOnBlocked, Defer}, r.OnBlocked):
		return invalid("onBlocked must be pause or defer, not %q.", phrase.Clip(string(r.OnBlocked), 64))
	case ptr.Deref(r.AlertGate, false) && !s.HasAlerts():
		return errNoPrometheus
	case len(r.IgnoreAlerts) > maxIgnoredAlerts || slices.ContainsFunc(r.IgnoreAlerts, func(name string) bool { return len(name) > maxAlertName }):
		return invalid("ignoreAlerts may have at most %d names, of at most %d characters.", maxIgnoredAlerts, maxAlertName)
	case slices.ContainsFunc(r.Expect.Parts(), func(part Part) bool { return len(part.Value) > maxVersionLength }):
		return invalid("Each expected version may have at most %d characters.", maxVersionLength)
	}
	return nil
}

// limitOf rounds a percentage down, but not below one node.
func limitOf(given *intstr.IntOrString, nodes int) (int, error) {
	if given == nil {
		return 1, nil
	}
	text, isShare := strings.CutSuffix(strings.TrimSpace(given.String()), "%")
	number, err := strconv.Atoi(text)
	switch {
	case err != nil || number < 1 || isShare && number > 100:
		return 0, invalid("maxUnavailable must be a count of at least 1, or from 1%% to 100%%, not %q.", phrase.Clip(given.String(), 32))
	case isShare:
		return max(number*nodes/100, 1), nil
	}
	return number, nil
}
