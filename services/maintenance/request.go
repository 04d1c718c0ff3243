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
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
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
	Nodes          []string            `json:"nodes,omitzero"`
	LabelSelector  string              `json:"labelSelector,omitzero"`
	Match          Match               `json:"match,omitzero"`
	Reason         string              `json:"reason,omitzero"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitzero"`
	AfterDrain     AfterDrain          `json:"afterDrain,omitzero"`
	Options        rules.Options       `json:"options,omitzero"`
	SoakSeconds    int64               `json:"soakSeconds,omitzero"`
	// ReturnTimeoutSeconds of 0 is half an hour.
	ReturnTimeoutSeconds int64 `json:"returnTimeoutSeconds,omitzero"`

	// ExcludeFromLoadBalancersSeconds is how long before its work a node gets Kubernetes' exclude label. Nil is never.
	ExcludeFromLoadBalancersSeconds *int64 `json:"excludeFromLoadBalancersSeconds,omitzero"`
	// NotBefore is in RFC 3339. It is text here, so that a bad one is refused by its name.
	NotBefore string         `json:"notBefore,omitzero"`
	Window    *window.Window `json:"window,omitzero"`
	OnBlocked OnBlocked      `json:"onBlocked,omitzero"`
	// AlertGate is on by default if the server has a Prometheus.
	AlertGate     *bool           `json:"alertGate,omitzero"`
	IgnoreAlerts  []string        `json:"ignoreAlerts,omitzero"`
	Action        string          `json:"action,omitzero"`
	Expect        Versions        `json:"expect,omitzero"`
	DespiteFreeze freeze.Override `json:"despiteFreeze,omitzero"`
}

var errNoPrometheus = notSetUp("alertGate", "--prometheus-url", "Nodeyard can't ask about alerts. Whoever runs it can give it a Prometheus.")

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-maintenance", format, args...)
}

func invalidAt(field, format string, args ...any) error {
	return fault.At(field, invalid(format, args...))
}

// notSetUp refuses what the server's settings don't allow.
func notSetUp(field, flag, message string) error {
	return &fault.Error{Kind: fault.Invalid, Code: "bad-maintenance", Message: message, Field: field, Flag: flag}
}

// drainPolicy has the request's options, with those that its work implies.
func (r Request) drainPolicy() (rules.Policy, error) {
	policy, err := r.Options.Check()
	policy.InMaintenance = true
	if r.AfterDrain == Replace {
		policy.WaitForNewNodes, policy.DeletesNode = true, true
	}
	return policy, err
}

// newRecord checks all of a request but its nodes.
func (s *Service) newRecord(r Request, now time.Time) (*Maintenance, error) {
	policy, err := r.drainPolicy()
	m := &Maintenance{
		State: Running, Reason: r.Reason, Options: policy.Options, AfterDrain: cmp.Or(r.AfterDrain, Confirm),
		SoakSeconds: r.SoakSeconds, ReturnSeconds: cmp.Or(r.ReturnTimeoutSeconds, defaultReturn), ExcludeSeconds: r.ExcludeFromLoadBalancersSeconds,
		OnBlocked: r.OnBlocked, AlertGate: ptr.Deref(r.AlertGate, s.HasAlerts()), IgnoreAlerts: lo.Compact(lo.Uniq(r.IgnoreAlerts)), Expect: r.Expect,
		LabelSelector: r.LabelSelector, Match: r.Match, Started: now, LastReconciled: now,
	}
	if err != nil {
		return nil, fault.At("options", err)
	}
	if err := s.check(r); err != nil {
		return nil, err
	}
	if err := m.setWindow(r.Window); err != nil {
		return nil, err
	}
	if err := m.setNotBefore(r.NotBefore, now, s.config.Interruption); err != nil {
		return nil, err
	}
	return m, fault.At("action", m.setAction(r, s.config.Actions))
}

// resolve checks a request, and returns its record and the nodes that need the work, in order.
func (s *Service) resolve(r Request, now time.Time) (*Maintenance, []*cluster.Node, error) {
	m, err := s.newRecord(r, now)
	if err != nil {
		return nil, nil, err
	}
	selected, err := s.selection(r)
	if err != nil {
		return nil, nil, err
	}
	selected = m.addNodes(selected, now)
	if m.Limit, err = limitOf(r.MaxUnavailable, len(selected)); err != nil {
		return nil, nil, err
	}
	nodes := slices.DeleteFunc(selected, m.complies)
	if err := m.checkSystems(s.model, nodes); err != nil {
		return nil, nil, err
	}
	return m, nodes, m.setFirstWait(s.config, nodes, now)
}

// setWindow takes nil for none.
func (m *Maintenance) setWindow(given *window.Window) error {
	m.Window = lo.FromPtr(given)
	// An empty list would be stored as none, and then differ from the reservation's.
	if len(m.Window.Days) == 0 {
		m.Window.Days = nil
	}
	if given == nil {
		return nil
	}
	_, err := given.Check()
	return fault.At("window", err)
}

// setNotBefore allows for a start that was missed by no more than an interruption may last.
func (m *Maintenance) setNotBefore(text string, now time.Time, interruption time.Duration) error {
	if text == "" {
		m.NotBefore = time.Time{}
		return nil
	}
	notBefore, err := time.Parse(time.RFC3339, text)
	switch {
	case err != nil:
		return invalid("notBefore must be a time in RFC 3339, such as 2027-01-04T22:00:00+01:00, not %q.", phrase.Clip(text, 64))
	case now.Sub(notBefore) > max(interruption, time.Minute):
		return invalid("The start, %s, has passed. Give a later one, or none to start at once.", phrase.FormatTime(notBefore))
	case notBefore.Sub(now) > maxLeadTime:
		return invalid("The start may be at most 90 days ahead.")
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
	return Node{Name: node.Name, UID: node.UID, Zone: node.Zone, Pool: node.Pool(), ControlPlane: node.ControlPlane(), Phase: Queued}
}

func (s *Service) check(r Request) error {
	switch exclude := ptr.Deref(r.ExcludeFromLoadBalancersSeconds, 0); {
	case r.Options.PodSelector != "":
		return invalidAt("options.podSelector", "A maintenance takes no podSelector: a half-drained node must not be rebooted.")
	case len(r.Options.ForceOutFor) > 0:
		return invalidAt("options.forceOutFor", "A maintenance takes no forceOutFor, since it drains only nodes that are Ready. Drain that node by itself first.")
	case !slices.Contains([]AfterDrain{"", Confirm, Reboot, Webhook, RunAction, Replace, None}, r.AfterDrain):
		return invalidAt("afterDrain", "afterDrain must be confirm, reboot, webhook, action, replace or none, not %q.", phrase.Clip(string(r.AfterDrain), 64))
	case r.AfterDrain == Webhook && !s.HasWebhook():
		return notSetUp("afterDrain", "--maintenance-webhook-url", "Nodeyard has no webhook to call. Whoever runs it can give it one.")
	case !ptr.Deref(r.Options.KeepNode, true):
		return invalidAt("options.keepNode", "A maintenance always keeps its nodes from autoscalers, so keepNode can't be false.")
	case exclude < 0 || exclude > maxExcludeSeconds:
		return invalidAt("excludeFromLoadBalancersSeconds", "excludeFromLoadBalancersSeconds must be from 0 to %d seconds (an hour).", maxExcludeSeconds)
	case r.SoakSeconds < 0 || r.SoakSeconds > maxSeconds:
		return invalidAt("soakSeconds", "soakSeconds must be from 0 to %d seconds (a week).", maxSeconds)
	case r.ReturnTimeoutSeconds < 0 || r.ReturnTimeoutSeconds > maxSeconds:
		return invalidAt("returnTimeoutSeconds", "returnTimeoutSeconds must be from 0 to %d seconds (a week).", maxSeconds)
	case len(r.Nodes) > 0 && r.LabelSelector != "":
		return invalid("Give nodes or a labelSelector, not both.")
	case len(r.Nodes) > 0 && !r.Match.IsZero():
		return invalid("Give nodes or a match, not both.")
	case !slices.Contains([]OnBlocked{"", PauseOnBlocked, Defer}, r.OnBlocked):
		return invalidAt("onBlocked", "onBlocked must be pause or defer, not %q.", phrase.Clip(string(r.OnBlocked), 64))
	case ptr.Deref(r.AlertGate, false) && !s.HasAlerts():
		return errNoPrometheus
	case len(r.IgnoreAlerts) > maxIgnoredAlerts || slices.ContainsFunc(r.IgnoreAlerts, func(name string) bool { return len(name) > maxAlertName }):
		return invalidAt("ignoreAlerts", "ignoreAlerts may have at most %d names, of at most %d characters.", maxIgnoredAlerts, maxAlertName)
	case slices.ContainsFunc(r.Expect.Parts(), func(part Part) bool { return len(part.Value) > maxVersionLength }):
		return invalidAt("expect", "Each expected version may have at most %d characters.", maxVersionLength)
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
		return 0, invalidAt("maxUnavailable", "maxUnavailable must be a count of at least 1, or from 1%% to 100%%, not %q.", phrase.Clip(given.String(), 32))
	case isShare:
		return max(number*nodes/100, 1), nil
	}
	return number, nil
}

// Request is the one that would start the same maintenance again, at once. It gives no consent, since the pods may have changed.
func (m *Maintenance) Request() Request {
	r := Request{
		LabelSelector: m.LabelSelector, Match: m.Match, Reason: m.Reason, MaxUnavailable: new(intstr.Parse(strconv.Itoa(m.Limit))),
		AfterDrain: m.AfterDrain, Action: m.Action, Options: m.Options, Expect: m.Expect, OnBlocked: m.OnBlocked,
		SoakSeconds: m.SoakSeconds, ReturnTimeoutSeconds: m.ReturnSeconds, ExcludeFromLoadBalancersSeconds: m.ExcludeSeconds,
	}
	if m.HasWindow() {
		r.Window = &m.Window
	}
	// What a policy's selection picks is more than the nodes that were due.
	if m.LabelSelector == "" && m.Match.IsZero() || m.isByPolicy() {
		r.LabelSelector, r.Match, r.Nodes = "", Match{}, m.namesWhere(func(n *Node) bool { return n.Deletion == nil })
	}
	return r
}
