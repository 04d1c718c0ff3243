package demo

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	policyName = "reboot-when-needed"
	day        = 24 * time.Hour
)

// daysDue has the nodes that need a reboot, and for how long they have.
var daysDue = map[string]int{"worker-03": 9, "worker-06": 1, "worker-08": 9}

// pastTurn is one node's turn in a made-up night. It was passed over if why says anything.
type pastTurn struct {
	node, why string
	costs     []patching.Cost
}

func shop(evictions int, outage time.Duration) patching.Cost {
	return patching.Cost{Namespace: "shop", Team: "commerce", Evictions: evictions, Outage: outage}
}

var (
	databases  = patching.Cost{Namespace: "data", Team: "databases", Evictions: 1}
	monitoring = patching.Cost{Namespace: "monitoring", Team: "platform", Evictions: 2}
	leftBehind = []pastTurn{
		{node: "worker-03", why: "Its plan is blocked. A PodDisruptionBudget allows no disruption."},
		{node: "worker-08", why: "It is cordoned for another reason."},
	}
)

// pastNights are by how many days ago they were.
var pastNights = map[int][]pastTurn{
	9: append([]pastTurn{
		{node: "worker-01", costs: []patching.Cost{shop(9, 0), databases}},
		{node: "worker-04", costs: []patching.Cost{shop(11, 14*time.Second), monitoring}},
		{node: "worker-07", costs: []patching.Cost{shop(4, 0)}},
	}, leftBehind...),
	8: append([]pastTurn{
		{node: "worker-02", costs: []patching.Cost{shop(12, 0), databases}},
		{node: "worker-05", costs: []patching.Cost{shop(8, 0), monitoring}},
	}, leftBehind...),
}

// seedPolicy stores a policy with a past. Its window is half a day away, so that it disturbs nothing that the person tries.
func seedPolicy(ctx context.Context, runtime *fleet.Runtime) error {
	now := time.Now().UTC()
	opens := now.Truncate(time.Hour).Add(12 * time.Hour)
	spec := policy.Spec{Name: policyName, Maintenance: maintenance.Request{
		Match: maintenance.Match{Pool: "general"}, Reason: "Reboot when needed", AfterDrain: maintenance.RunAction, Action: action.BuiltInReboot,
		Window: &window.Window{Start: opens.Format("15:04"), End: opens.Add(5 * time.Hour).Format("15:04"), TimeZone: "UTC"},
	}}
	p := policy.Policy{Spec: spec.WithDefaults(), EditedBy: "admin", Edited: now.Add(-10 * day)}
	var ops []store.TxnOp
	for _, daysAgo := range slices.Sorted(maps.Keys(pastNights)) {
		m, turns := madeUpNight(runtime.Model, spec.Maintenance, opens.Add(-time.Duration(daysAgo+1)*day), pastNights[daysAgo])
		p.Maintenances = append(p.Maintenances, m.ID)
		ops = slices.Concat(ops, runtime.Patching.PutAll(m.ID, turns), runtime.Maintenances.Backfill(m))
	}
	_, err := runtime.Store.Commit(ctx, append(ops, runtime.Policies.Backfill(p, checkedNodes(runtime.Model, now))...)...)
	return err
}

func checkedNodes(model *cluster.Model, now time.Time) (checked []policy.Node) {
	for _, node := range model.Nodes() {
		n := policy.Node{Name: node.Name, UID: node.UID, Check: action.Result{Verdict: action.NotDue, At: now, BootID: node.Status.NodeInfo.BootID}}
		if days := daysDue[node.Name]; days > 0 {
			n.Check.Verdict, n.DueSince = action.Due, now.Add(-time.Duration(days+1)*day)
		}
		if node.Pool() == "general" {
			checked = append(checked, n)
		}
	}
	return checked
}

func madeUpNight(model *cluster.Model, r maintenance.Request, start time.Time, past []pastTurn) (m maintenance.Maintenance, turns []patching.Turn) {
	const turnTakes = 6 * time.Minute
	m = maintenance.Maintenance{
		ID: store.NewID(start), By: maintenance.PolicyActor(policyName), Policy: maintenance.PolicyRun{Name: policyName, Checks: true}, Reason: r.Reason, Match: r.Match,
		AfterDrain: r.AfterDrain, Action: r.Action, Window: *r.Window, OnBlocked: maintenance.Defer, Limit: 1, ReturnSeconds: 1800,
		State: maintenance.Succeeded, Started: start, Ended: start,
	}
	for _, made := range past {
		node := model.Node(made.node)
		n := maintenance.Node{Name: node.Name, UID: node.UID, Zone: node.Zone, Pool: node.Pool(), Phase: maintenance.Skipped, PassedOver: true}
		turn := patching.Turn{Node: node.Name, Pool: node.Pool(), Maintenance: m.ID, Policy: policyName, Outcome: patching.PassedOver, Costs: made.costs}
		if made.why != "" {
			n.Message, turn.Why = phrase.StoredText(made.why), phrase.StoredText(made.why)
		} else {
			info := &node.Status.NodeInfo
			turn.Outcome, turn.After = patching.Patched, maintenance.Versions{KernelVersion: info.KernelVersion, OSImage: info.OSImage, KubeletVersion: info.KubeletVersion}
			turn.Before = turn.After
			turn.Before.KernelVersion = "6.1.0-26"
			n.Phase, n.PassedOver, n.Taken = maintenance.Done, false, m.Ended
			n.Before, n.After = maintenance.Facts{Versions: turn.Before, BootID: "earlier"}, maintenance.Facts{Versions: turn.After, BootID: info.BootID}
			m.Ended = m.Ended.Add(turnTakes)
		}
		n.Since, turn.At = m.Ended, m.Ended
		m.Nodes, turns = append(m.Nodes, n), append(turns, turn)
		m.Outages.List = append(m.Outages.List, outagesOf(made)...)
	}
	return m, turns
}

func outagesOf(made pastTurn) (outages []maintenance.Outage) {
	for _, cost := range made.costs {
		if cost.Outage > 0 {
			workload := maintenance.WorkloadName{Namespace: cost.Namespace, Workload: "Deployment/mailer"}
			outages = append(outages, maintenance.Outage{Expectation: maintenance.Expectation{WorkloadName: workload}, Nodes: []string{made.node}, Past: cost.Outage})
		}
	}
	return outages
}
