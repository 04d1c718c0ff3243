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
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	debounce       = 500 * time.Millisecond
	nodesAtOnce    = 8
	requestTimeout = 10 * time.Second
)

// Drains is what the marks need to know of drains.
type Drains interface {
	Changes() *background.Signal
	RunningID(node string) string
	HasSucceeded(id string) bool
	SawPodsStop(ctx context.Context, id string) (bool, error)
}

// Maintenances is what the marks need to know of maintenances.
type Maintenances interface {
	Changes() *background.Signal
	ByNode() (planned, takenOut map[string]string)
}

// Deps are what the marks are derived from, and written through.
type Deps struct {
	Conn         *cluster.Connection
	Model        *cluster.Model
	Nodes        *nodes.Service
	Drains       Drains
	Maintenances Maintenances
}

// Publisher writes the marks.
type Publisher struct {
	Deps
	withConditions bool
	// maintained has the maintenances' part of each node's facts, as of the last listing of keys.
	maintained atomic.Pointer[map[string]facts]
}

// New refuses conditions if Nodeyard may not write a node's status.
func New(ctx context.Context, withConditions bool, deps Deps) (*Publisher, error) {
	p := &Publisher{Deps: deps, withConditions: withConditions}
	if !withConditions {
		return p, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	allowed, err := deps.Conn.May(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes", Subresource: "status"})
	if err == nil && !allowed {
		err = deps.Conn.MissingPermission("patch", "nodes/status, which --node-conditions needs,")
	}
	return p, err
}

// Controller is for the elected replica.
func (p *Publisher) Controller() controller.Controller {
	return controller.Controller{
		Name: "node marks", Keys: p.outdatedNodes, Workers: nodesAtOnce,
		Watch: []*background.Signal{p.Model.Changes(), p.Drains.Changes(), p.Maintenances.Changes()}, Debounce: debounce,
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &reconciler{Publisher: p, work: work, sawPodsStop: map[string]bool{}}
		},
	}
}

func (p *Publisher) outdatedNodes() (names []string) {
	if !p.Model.Freshness().Current() {
		return nil
	}
	maintained := map[string]facts{}
	planned, takenOut := p.Maintenances.ByNode()
	for name, id := range planned {
		maintained[name] = facts{planned: id}
	}
	for name, id := range takenOut {
		maintained[name] = facts{maintained: id}
	}
	p.maintained.Store(&maintained)
	for _, node := range p.Model.Nodes() {
		if node.HasOutdatedMarks() || p.withConditions && editsFor(node.Status.Conditions, p.factsOf(node), time.Time{}).any() {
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
	if work.draining = p.Drains.RunningID(node.Name); work.draining != "" {
		return work
	}
	policy, _ := rules.Options{}.Check() // The defaults are valid.
	for _, hold := range node.Holds {
		if p.Drains.HasSucceeded(hold.ID) && !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return policy.Awaits(p.Model, pod) }) {
			work.drained = hold.ID
		}
	}
	return work
}

type reconciler struct {
	*Publisher
	work *controller.Work
	// sawPodsStop remembers the answer for each drain of the node, since an archived drain costs a request.
	sawPodsStop map[string]bool
}

// Reconcile patches one node. A write of its marks brings on the next reconcile.
func (r *reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	switch node := r.Model.Node(name); {
	case node == nil:
		return 0, nil
	case node.HasOutdatedMarks():
		return 0, r.Nodes.MendMarks(ctx, name)
	case r.withConditions:
		return 0, r.patchConditions(ctx, node)
	}
	return 0, nil
}

func (r *reconciler) patchConditions(ctx context.Context, node *cluster.Node) error {
	work := r.factsOf(node)
	if _, known := r.sawPodsStop[work.drained]; work.drained != "" && !known {
		saw, err := r.Drains.SawPodsStop(ctx, work.drained)
		if err != nil {
			return err
		}
		r.sawPodsStop[work.drained] = saw
	}
	if !r.sawPodsStop[work.drained] {
		work.drained = ""
	}
	wanted := editsFor(node.Status.Conditions, work, r.work.Clock.Now())
	if !wanted.any() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := r.Conn.Client.CoreV1().Nodes().PatchStatus(ctx, node.Name, wanted.patch(node.ResourceVersion))
	// After a conflict, the change that caused it brings on the next try.
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return r.Conn.Explain(err, "patch", "nodes/status")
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
