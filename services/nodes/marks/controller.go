package marks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	debounce       = 500 * time.Millisecond
	nodesAtOnce    = 8
	requestTimeout = 10 * time.Second
)

// Publisher writes the conditions.
type Publisher struct {
	conn         *cluster.Connection
	model        *cluster.Model
	drains       *drain.Service
	maintenances *maintenance.Service
	// maintained has the maintenances' part of each node's facts, as of the last listing of keys.
	maintained atomic.Pointer[map[string]facts]
}

// New refuses if Nodeyard may not write a node's status.
func New(ctx context.Context, conn *cluster.Connection, model *cluster.Model, drains *drain.Service, maintenances *maintenance.Service) (*Publisher, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	allowed, err := conn.May(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes", Subresource: "status"})
	if err == nil && !allowed {
		err = conn.MissingPermission("patch", "nodes/status, which --node-conditions needs,")
	}
	return &Publisher{conn: conn, model: model, drains: drains, maintenances: maintenances}, err
}

// Controller is for the elected replica.
func (p *Publisher) Controller() controller.Controller {
	return controller.Controller{
		Name: "node conditions", Keys: p.outdatedNodes, Workers: nodesAtOnce,
		Watch: []*background.Signal{p.model.Changes(), p.drains.Changes(), p.maintenances.Changes()}, Debounce: debounce,
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &reconciler{Publisher: p, work: work} },
	}
}

func (p *Publisher) outdatedNodes() (names []string) {
	if !p.model.Freshness().Current() {
		return nil
	}
	maintained := map[string]facts{}
	for _, m := range p.maintenances.UnderWay() {
		for _, name := range m.Planned() {
			maintained[name] = facts{planned: m.ID}
		}
		for _, name := range m.TakenOut() {
			maintained[name] = facts{maintained: m.ID}
		}
	}
	p.maintained.Store(&maintained)
	for _, node := range p.model.Nodes() {
		if editsFor(node.Status.Conditions, p.factsOf(node), time.Time{}).any() {
			names = append(names, node.Name)
		}
	}
	return names
}

// factsOf takes a node as drained if it is empty, and a drain that has succeeded still holds it.
func (p *Publisher) factsOf(node *cluster.Node) facts {
	work := (*p.maintained.Load())[node.Name]
	if !node.Cordoned() {
		return work
	}
	if running := p.drains.RunningOn(node.Name); running != nil {
		work.draining = running.ID
		return work
	}
	policy, _ := rules.Options{}.Check() // The defaults are valid.
	for _, hold := range node.Holds {
		if p.drains.HasSucceeded(hold.ID) && !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return policy.Awaits(p.model, pod) }) {
			work.drained = hold.ID
		}
	}
	return work
}

type reconciler struct {
	*Publisher
	work *controller.Work
	// drain is the last one that was read. It may have been archived, and then costs a request.
	drain *drain.Summary
}

// Reconcile patches one node.
func (r *reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	node := r.model.Node(name)
	if node == nil {
		return 0, nil
	}
	work := r.factsOf(node)
	if work.drained != "" && (r.drain == nil || r.drain.ID != work.drained) {
		found, err := r.drains.Summaries(ctx, []string{work.drained})
		if err != nil || len(found) == 0 {
			return 0, err
		}
		r.drain = found[0]
	}
	if work.drained != "" && r.drain.Unconfirmed {
		work.drained = ""
	}
	wanted := editsFor(node.Status.Conditions, work, r.work.Clock.Now())
	if !wanted.any() {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := r.conn.Client.CoreV1().Nodes().PatchStatus(ctx, name, wanted.patch(node.ResourceVersion))
	// After a conflict, the change that caused it brings on the next try.
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return 0, nil
	}
	return 0, r.conn.Explain(err, "patch", "nodes/status")
}

// patch is a strategic merge patch, which applies only to the version of the node that the edits were made for.
func (e edits) patch(resourceVersion string) []byte {
	var items []string
	for _, condition := range e.set {
		item, _ := json.Marshal(condition) // A condition always encodes.
		items = append(items, string(item))
	}
	for _, kind := range e.remove {
		items = append(items, fmt.Sprintf(`{"type":%q,"$patch":"delete"}`, kind))
	}
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"conditions":[%s]}}`, resourceVersion, strings.Join(items, ","))
}
