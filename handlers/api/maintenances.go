package api

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Maintenance drains many nodes, a few at a time.
type Maintenance struct {
	ID    string            `json:"id"`
	State maintenance.State `json:"state"`
	// Headline says what has come of it so far, the worst first. Troubled is true if that is anything but what was asked for.
	Headline             string                 `json:"headline"`
	Troubled             bool                   `json:"troubled"`
	Message              string                 `json:"message"`
	By                   string                 `json:"by"`
	Reason               string                 `json:"reason"`
	Options              rules.Options          `json:"options"`
	AfterDrain           maintenance.AfterDrain `json:"afterDrain"`
	MaxUnavailable       int                    `json:"maxUnavailable"`
	SoakSeconds          int64                  `json:"soakSeconds"`
	ReturnTimeoutSeconds int64                  `json:"returnTimeoutSeconds"`
	Started              time.Time              `json:"started"`
	Ended                *time.Time             `json:"ended"`
	Nodes                []MaintainedNode       `json:"nodes"`
	// Restored is true while it is from a backup, and waits to be resumed.
	Restored bool `json:"restored"`
	// Policy names the one that has started it.
	Policy *string `json:"policy"`
	// LabelSelector and Match have picked its nodes, unless those were named.
	LabelSelector *string            `json:"labelSelector"`
	Match         *maintenance.Match `json:"match"`

	ExcludeFromLoadBalancersSeconds *int64 `json:"excludeFromLoadBalancersSeconds"`

	NotBefore    *time.Time            `json:"notBefore"`
	Window       *window.Window        `json:"window"`
	OnBlocked    maintenance.OnBlocked `json:"onBlocked"`
	AlertGate    bool                  `json:"alertGate"`
	IgnoreAlerts []string              `json:"ignoreAlerts"`
	Action       *string               `json:"action"`
	Expect       *maintenance.Versions `json:"expect"`
	WaitingFor   *WaitingFor           `json:"waitingFor"`
	// ExpectedEnd is null while it waits for a person or is going to, and once it has ended. NeedsPerson says why it is going to.
	ExpectedEnd *time.Time `json:"expectedEnd"`
	NeedsPerson []string   `json:"needsPerson"`
	Outages     []Outage   `json:"outages"`
}

// WaitingFor is what a running maintenance waits for.
type WaitingFor struct {
	Code    maintenance.WaitCode `json:"code"`
	Message string               `json:"message"`
	Since   *time.Time           `json:"since"`
	// Until is when the wait should end, if that is known. Limit is when a person is told, or the maintenance stops waiting.
	Until *time.Time `json:"until"`
	Limit *time.Time `json:"limit"`
}

// Outage is the time for which a displaced workload has had no Ready replica. Its names are null for another tenant's.
type Outage struct {
	Namespace *string `json:"namespace"`
	Workload  *string `json:"workload"`
	Seconds   int64   `json:"seconds"`
	// Lasting is true if it had not ended when the maintenance last looked.
	Lasting bool `json:"lasting"`
}

// StepFailure is a step of a node's turn that has failed, and that no retry has made good.
type StepFailure struct {
	Step    maintenance.TurnStep `json:"step"`
	Message string               `json:"message"`
}

// Waiver is a person's word to go past a step. By and At are null in some records of earlier releases.
type Waiver struct {
	Step maintenance.TurnStep `json:"step"`
	By   *string              `json:"by"`
	At   *time.Time           `json:"at"`
}

// NodeFacts are what a kubelet has reported in one boot.
type NodeFacts struct {
	KernelVersion  string `json:"kernelVersion"`
	OSImage        string `json:"osImage"`
	KubeletVersion string `json:"kubeletVersion"`
	BootID         string `json:"bootID"`
}

// Action is what a maintenance can run on each drained node. Run and Check are null for all but admins, and if it has no such script.
type Action struct {
	Name           string  `json:"name"`
	Description    string  `json:"description"`
	Run            *string `json:"run"`
	TimeoutSeconds int64   `json:"timeoutSeconds"`
	Reboot         bool    `json:"reboot"`
	Check          *string `json:"check"`
}

// MaintainedNode is one node's part in a maintenance.
type MaintainedNode struct {
	Name    string                `json:"name"`
	Zone    *string               `json:"zone"`
	State   maintenance.NodeState `json:"state"`
	Message string                `json:"message"`
	Drain   *string               `json:"drain"`
	// PassedOver is true if a policy has skipped it by itself.
	PassedOver bool `json:"passedOver"`
	// Deferred is true once it has been moved to the back of the queue.
	Deferred      bool       `json:"deferred"`
	ExpectedStart *time.Time `json:"expectedStart"`
	Before        *NodeFacts `json:"before"`
	After         *NodeFacts `json:"after"`
	// AsExpected is null if nothing is expected, and before the check.
	AsExpected *bool `json:"asExpected"`
	// Log is the end of the action's output. Only an admin who gets one maintenance is given it.
	Log *string `json:"log"`
	// FailedAt is null unless it has failed. Findings come from the plan that has failed the node, which going ahead accepts.
	FailedAt *time.Time    `json:"failedAt"`
	Findings []Finding     `json:"findings"`
	Failures []StepFailure `json:"failures"`
	Waivers  []Waiver      `json:"waivers"`
	// ReplacedBy is the node that has joined in place of a deleted one.
	ReplacedBy *string `json:"replacedBy"`
}

// SeenFailure says which failure a command is about. With no time it is the present one, unless the command asks first.
type SeenFailure struct {
	FailedAt *time.Time `json:"failedAt"`
}

// MaintenancePreview is the order and each step's plan.
type MaintenancePreview struct {
	MaxUnavailable int    `json:"maxUnavailable"`
	Steps          []Step `json:"steps"`
	// Down are the nodes that are cordoned or not Ready, and so count against maxUnavailable.
	Down []string `json:"down"`
	// Complying are the nodes that have what is expected, and so have no step.
	Complying  []string    `json:"complying"`
	WaitingFor *WaitingFor `json:"waitingFor"`
	// ExpectedEnd is null if NeedsPerson has any reason why it would not end by itself.
	ExpectedEnd *time.Time `json:"expectedEnd"`
	NeedsPerson []string   `json:"needsPerson"`
	AlertGate   bool       `json:"alertGate"`
	// Alerts names those that would hold it now. The request can accept them in ignoreAlerts.
	Alerts []string `json:"alerts"`
}

// Step is one node's turn in a preview.
type Step struct {
	Node          string     `json:"node"`
	Zone          *string    `json:"zone"`
	Plan          Plan       `json:"plan"`
	ExpectedStart *time.Time `json:"expectedStart"`
}

// maintenanceOf lists the nodes in the order of their turns. logs may be nil.
func (a *API) maintenanceOf(r request, m *maintenance.Maintenance, logs map[string]string) Maintenance {
	forecast := a.Query.MaintenanceForecast(r.caller(), m)
	out := Maintenance{
		ID: m.ID, State: m.State, Message: m.Status().String(), By: m.By, Reason: m.Reason, Options: m.OptionsWithConsent(), AfterDrain: m.AfterDrain,
		MaxUnavailable: m.Limit, SoakSeconds: m.SoakSeconds, ReturnTimeoutSeconds: m.ReturnSeconds, Started: m.Started, Ended: timeOrNull(m.Ended),
		ExcludeFromLoadBalancersSeconds: m.ExcludeSeconds, Policy: orNull(m.Policy.Name), LabelSelector: orNull(m.LabelSelector), Match: orNull(m.Match),
		Restored: m.Restored, NotBefore: timeOrNull(m.NotBefore), OnBlocked: cmp.Or(m.OnBlocked, maintenance.PauseOnBlocked),
		AlertGate: m.AlertGate, Action: orNull(m.Action), WaitingFor: waitingForOf(m.WaitingFor()), ExpectedEnd: timeOrNull(forecast.Ends),
		Headline: m.Headline().String(), Troubled: m.Troubled(), IgnoreAlerts: each(m.IgnoreAlerts, same), NeedsPerson: each(forecast.NeedsPerson, phrase.Message.String),
		Outages: each(m.Outages.List, func(o maintenance.Outage) Outage {
			seconds := o.Length(cmp.Or(m.Ended, time.Now())).Round(time.Second).Seconds()
			return Outage{orNull(o.Namespace), orNull(o.Workload), int64(seconds), !o.Since.IsZero()}
		}),
	}
	if m.HasWindow() {
		out.Window = &m.Window
	}
	if !m.Expect.IsZero() {
		out.Expect = &m.Expect
	}
	out.Nodes = each(m.Queue(), func(n *maintenance.Node) MaintainedNode {
		node := MaintainedNode{
			Name: n.Name, Zone: orNull(n.Zone), State: n.State(), Message: n.Message.String(), Drain: orNull(n.Drain), Deferred: n.Queueing.Deferral.Number > 0,
			ExpectedStart: timeOrNull(forecast.Starts[n.Name]), Before: nodeFactsOf(n.Before), After: nodeFactsOf(n.After), Log: orNull(logs[n.Name]),
			PassedOver: n.PassedOver, FailedAt: timeOrNull(n.FailedAt()), ReplacedBy: orNull(lo.FromPtr(n.Deletion).Replacement),
			Failures: each(n.AllFailures(), func(f maintenance.PastFailure) StepFailure { return StepFailure{f.Step, f.Message.String()} }),
			Waivers:  each(n.Waivers, func(w maintenance.Waiver) Waiver { return Waiver{w.Step, orNull(w.By), timeOrNull(w.At)} }),
			Findings: each(n.Obstacles(), func(o maintenance.Obstacle) Finding {
				return Finding{o.Code, o.Message, o.Namespace, o.Name, o.UID, n.Name}
			}),
		}
		if met, known := m.AsExpected(n); known {
			node.AsExpected = &met
		}
		return node
	})
	return out
}

func waitingForOf(wait maintenance.Wait) *WaitingFor {
	if wait.Code == "" {
		return nil
	}
	return &WaitingFor{Code: wait.Code, Message: wait.Message.String(), Since: timeOrNull(wait.Since), Until: timeOrNull(wait.Until), Limit: timeOrNull(wait.Due())}
}

func nodeFactsOf(facts maintenance.Facts) *NodeFacts {
	if facts.IsZero() {
		return nil
	}
	return &NodeFacts{facts.KernelVersion, facts.OSImage, facts.KubeletVersion, facts.BootID}
}

func (a *API) startMaintenance(r request, body maintenance.Request) (Maintenance, error) {
	m, err := a.Maintenances.Start(r.ctx(), r.caller(), body)
	if err != nil {
		return Maintenance{}, err
	}
	a.setLocation(r, "/maintenances/"+m.ID)
	return a.maintenanceOf(r, a.Query.VisibleMaintenance(r.caller(), m), nil), nil
}

func (a *API) previewMaintenance(r request, body maintenance.Request) (MaintenancePreview, error) {
	preview, err := a.Query.PreviewMaintenance(r.ctx(), r.caller(), body)
	if err != nil {
		return MaintenancePreview{}, err
	}
	steps := each(preview.Steps, func(p *plan.Plan) Step {
		node := p.Nodes[0]
		return Step{node.Name, orNull(node.Zone), planOf(p), timeOrNull(preview.Forecast.Starts[node.Name])}
	})
	return MaintenancePreview{
		MaxUnavailable: preview.Limit, Steps: steps, Down: each(preview.Down, same), Complying: each(preview.Complying, same),
		WaitingFor: waitingForOf(preview.Wait), ExpectedEnd: timeOrNull(preview.Forecast.Ends),
		NeedsPerson: each(preview.Forecast.NeedsPerson, phrase.Message.String), AlertGate: preview.AlertGate, Alerts: each(preview.Alerts, same),
	}, nil
}

func (a *API) listMaintenances(r request) (List[Maintenance], error) {
	page, err := askedPage(r)
	if err != nil {
		return List[Maintenance]{}, err
	}
	shown, total, err := a.Query.Maintenances(r.ctx(), r.caller(), page)
	items := each(shown, func(m *maintenance.Maintenance) Maintenance { return a.maintenanceOf(r, m, nil) })
	return List[Maintenance]{Items: items, Total: total}, err
}

func (a *API) getMaintenance(r request) (Maintenance, error) {
	m, err := a.Query.Maintenance(r.ctx(), r.caller(), r.id())
	if err != nil {
		return Maintenance{}, err
	}
	logs, err := a.Query.ActionLogs(r.ctx(), r.caller(), m, func(*maintenance.Node) bool { return true })
	return a.maintenanceOf(r, m, logs), err
}

func (a *API) exportMaintenance(r request) (csvFile, error) {
	report, err := a.Query.MaintenanceReport(r.ctx(), r.caller(), r.id())
	if err != nil {
		return csvFile{}, err
	}
	return csvFile{"maintenance-" + report.ID + ".csv", report.Sheet(report.Drains)}, nil
}

func (a *API) listActions(r request) (List[Action], error) {
	actions, err := a.Query.Actions(r.caller())
	if err != nil {
		return List[Action]{}, err
	}
	return pageOf(r, actions, func(known action.Action) Action {
		return Action{known.Name, known.Description, orNull(known.Run), int64(known.Timeout().Seconds()), known.Reboot, orNull(known.Check)}
	})
}

func (a *API) commandMaintenance(command maintenance.Command) func(request, noBody) (Maintenance, error) {
	return func(r request, _ noBody) (Maintenance, error) {
		return a.order(r, maintenance.Order{Command: command, Node: r.name()})
	}
}

func (a *API) pauseMaintenance(r request, body reasoned) (Maintenance, error) {
	return a.order(r, maintenance.Order{Command: maintenance.Pause, Reason: body.Reason})
}

func (a *API) editMaintenance(r request, body maintenance.Edit) (Maintenance, error) {
	m, err := a.Maintenances.Edit(r.ctx(), r.caller(), r.id(), body)
	if err != nil {
		return Maintenance{}, err
	}
	return a.maintenanceOf(r, a.Query.VisibleMaintenance(r.caller(), m), nil), nil
}

func (a *API) decideOnFailure(command maintenance.Command) func(request, SeenFailure) (Maintenance, error) {
	return func(r request, body SeenFailure) (Maintenance, error) {
		return a.order(r, maintenance.Order{Command: command, Node: r.name(), FailedAt: lo.FromPtr(body.FailedAt)})
	}
}

func (a *API) order(r request, order maintenance.Order) (Maintenance, error) {
	m, err := a.Maintenances.Do(r.ctx(), r.caller(), r.id(), order)
	if err != nil {
		return Maintenance{}, err
	}
	return a.maintenanceOf(r, a.Query.VisibleMaintenance(r.caller(), m), nil), nil
}
