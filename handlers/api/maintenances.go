package api

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Maintenance drains many nodes, a few at a time.
type Maintenance struct {
	ID                   string                 `json:"id"`
	State                maintenance.State      `json:"state"`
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

	NotBefore  *time.Time            `json:"notBefore"`
	Window     *window.Window        `json:"window"`
	OnBlocked  maintenance.OnBlocked `json:"onBlocked"`
	AlertGate  bool                  `json:"alertGate"`
	Action     *string               `json:"action"`
	Expect     *maintenance.Versions `json:"expect"`
	WaitingFor *WaitingFor           `json:"waitingFor"`
	// ExpectedEnd is null while it waits for a person, and once it has ended.
	ExpectedEnd *time.Time `json:"expectedEnd"`
}

// WaitingFor is what a running maintenance waits for, where that needs no person.
type WaitingFor struct {
	Code    maintenance.WaitCode `json:"code"`
	Message string               `json:"message"`
	Until   *time.Time           `json:"until"`
}

// NodeFacts are what a kubelet has reported in one boot.
type NodeFacts struct {
	KernelVersion  string `json:"kernelVersion"`
	OSImage        string `json:"osImage"`
	KubeletVersion string `json:"kubeletVersion"`
	BootID         string `json:"bootID"`
}

// Action is what a maintenance can run on each drained node. Run is null for all but admins, and if it has no script.
type Action struct {
	Name           string  `json:"name"`
	Description    string  `json:"description"`
	Run            *string `json:"run"`
	TimeoutSeconds int64   `json:"timeoutSeconds"`
	Reboot         bool    `json:"reboot"`
}

// MaintainedNode is one node's part in a maintenance.
type MaintainedNode struct {
	Name    string                `json:"name"`
	Zone    *string               `json:"zone"`
	State   maintenance.NodeState `json:"state"`
	Message string                `json:"message"`
	Drain   *string               `json:"drain"`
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
	FailedAt *time.Time `json:"failedAt"`
	Findings []Finding  `json:"findings"`
}

// GoAhead says which of a node's failures to go past. With no time, it is the present one.
type GoAhead struct {
	FailedAt *time.Time `json:"failedAt"`
}

// MaintenancePreview is the order and each step's plan.
type MaintenancePreview struct {
	MaxUnavailable int    `json:"maxUnavailable"`
	Steps          []Step `json:"steps"`
	// Down are the nodes that are cordoned or not Ready, and so count against maxUnavailable.
	Down []string `json:"down"`
	// Complying are the nodes that have what is expected, and so have no step.
	Complying   []string    `json:"complying"`
	WaitingFor  *WaitingFor `json:"waitingFor"`
	ExpectedEnd *time.Time  `json:"expectedEnd"`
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
		Restored: m.Restored, NotBefore: timeOrNull(m.NotBefore), OnBlocked: cmp.Or(m.OnBlocked, maintenance.PauseOnBlocked),
		AlertGate: m.AlertGate, Action: orNull(m.Action), WaitingFor: waitingForOf(m.WaitingFor), ExpectedEnd: timeOrNull(forecast.Ends),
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
			FailedAt: timeOrNull(n.FailedAt()),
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
	return &WaitingFor{wait.Code, wait.Message.String(), timeOrNull(wait.Until)}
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
		WaitingFor: waitingForOf(preview.WaitingFor), ExpectedEnd: timeOrNull(preview.Forecast.Ends),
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
		return Action{known.Name, known.Description, orNull(known.Run), int64(known.Timeout().Seconds()), known.Reboot}
	})
}

func (a *API) commandMaintenance(command maintenance.Command) func(request, noBody) (Maintenance, error) {
	return func(r request, _ noBody) (Maintenance, error) {
		return a.order(r, maintenance.Order{Command: command, Node: r.name()})
	}
}

func (a *API) goAhead(r request, body GoAhead) (Maintenance, error) {
	return a.order(r, maintenance.Order{Command: maintenance.Proceed, Node: r.name(), FailedAt: ptr.Deref(body.FailedAt, time.Time{})})
}

func (a *API) order(r request, order maintenance.Order) (Maintenance, error) {
	m, err := a.Maintenances.Do(r.ctx(), r.caller(), r.id(), order)
	if err != nil {
		return Maintenance{}, err
	}
	return a.maintenanceOf(r, a.Query.VisibleMaintenance(r.caller(), m), nil), nil
}
