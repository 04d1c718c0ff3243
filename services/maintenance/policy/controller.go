package policy

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	debounce = 200 * time.Millisecond
	// resync notices changes to the nodes, and the passing of time.
	resync = 2 * time.Second
	// What has refused a start is asked again after so long.
	retryStartAfter = time.Minute
	// One commit takes 128 writes.
	writesPerCommit = 100
)

// Controller advances the policies, and cleans up after those that are gone. It is for the elected replica.
func (s *Service) Controller() controller.Controller {
	return controller.Controller{
		Name: "policy", Watch: []*background.Signal{s.mirror.Changes(), s.deps.Freezes.Changes()}, Debounce: debounce, Resync: resync,
		Keys: func() []string {
			names := sets.New[string]()
			for _, p := range s.mirror.All() {
				names.Insert(p.Spec.Name)
			}
			for _, n := range s.nodeMirror.All() {
				names.Insert(n.Policy)
			}
			for _, m := range s.deps.Maintenances.UnderWay() {
				names.Insert(m.Policy.Name)
			}
			return sets.List(names.Delete(""))
		},
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &reconciler{Service: s, work: work, checking: sets.New[types.UID](), results: map[types.UID]checkResult{}}
		},
	}
}

// reconciler does the I/O for one policy's state machine.
type reconciler struct {
	*Service
	work *controller.Work
	// refusal is why the last start was refused, at refusedAt.
	refusal   error
	refusedAt time.Time

	mu       sync.Mutex
	checking sets.Set[types.UID]
	results  map[types.UID]checkResult
}

type checkResult struct {
	action.Result
	// digest is that of the script that has run.
	digest string
}

// Reconcile stores the nodes before the policy, so that no maintenance is taken note of before its turns are.
func (r *reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	record, err := r.records.Get(ctx, name)
	if err != nil {
		return 0, err
	}
	current := State{Policy: record.Value, Nodes: r.nodesOf(name)}
	if err := r.withdrawUnwanted(ctx, name, record); err != nil {
		return 0, err
	}
	if record.Revision == 0 {
		return 0, r.saveNodes(ctx, current.Nodes, nil)
	}
	if removed := record.Value.Removed; !removed.IsZero() && r.work.Clock.Since(removed) > removedKeptFor {
		_, err := r.deps.Store.Commit(ctx, r.work.Term.Fence(), r.records.Unchanged(name, record.Revision), r.records.Delete(name))
		return 0, err
	}
	if !r.deps.Model.Freshness().Current() {
		return 0, nil
	}
	observed, err := r.observe(ctx, current.Policy)
	if err != nil {
		return 0, err
	}
	next, asked := Advance(current, observed, r.work.Clock.Now())
	if err := r.saveNodes(ctx, current.Nodes, next.Nodes); err != nil {
		return 0, err
	}
	r.forgetResults(observed.Results)
	if record.Revision, err = r.savePolicy(ctx, record, next.Policy, asked); err != nil {
		return 0, err
	}
	for _, node := range asked.Check {
		r.check(ctx, next.Policy.Spec, node)
	}
	if len(asked.Start) == 0 {
		return 0, nil
	}
	return 0, r.start(ctx, next.Policy, record.Revision, asked.Start)
}

// withdrawUnwanted stops the maintenance of a policy that is disabled or gone, and one that an earlier policy of the name has left.
func (r *reconciler) withdrawUnwanted(ctx context.Context, name string, record store.Record[Policy]) error {
	for _, m := range r.deps.Maintenances.UnderWay() {
		isWanted := record.Value.Running == m.ID && *record.Value.Spec.Enabled
		if m.Policy.Name != name || m.Policy.Withdrawn || isWanted {
			continue
		}
		if err := r.deps.Maintenances.Withdraw(ctx, m.ID, r.work.Term.Fence(), r.records.Unchanged(name, record.Revision)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) observe(ctx context.Context, p Policy) (observed Observation, err error) {
	guard := r.deps.Disruptions.Guard()
	observed = Observation{
		Model: r.deps.Model, Freezes: r.deps.Freezes.InForce().OfCluster(), Problem: p.Spec.check(r.deps.Maintenances), CheckDigest: r.checkDigest(p.Spec),
		IsTaken: func(node string) bool { return guard.OtherWorkOn(node, cluster.Holder{}) != "" },
	}
	if observed.Problem == nil {
		observed.Problem = r.lastingRefusal(ctx, p.Spec)
	}
	observed.Results, observed.Checking = r.checksSoFar(observed.CheckDigest)
	if p.Running == "" {
		return observed, nil
	}
	if observed.Running = r.deps.Maintenances.Recent(p.Running); observed.Running != nil {
		return observed, nil
	}
	observed.Running, err = r.deps.Maintenances.Get(ctx, p.Running)
	if fault.Is(err, fault.NotFound) {
		observed.Running, err = nil, nil
	}
	return observed, err
}

// lastingRefusal tries the permissions again, and not the start. So the chat hears once of one that stays missing.
func (r *reconciler) lastingRefusal(ctx context.Context, spec Spec) error {
	if r.refusal != nil && r.work.Clock.Since(r.refusedAt) >= retryStartAfter {
		r.refusal, r.refusedAt = r.deps.Maintenances.CheckOwnRightsForPolicy(ctx, spec.Maintenance), r.work.Clock.Now()
	}
	return r.refusal
}

func (r *reconciler) saveNodes(ctx context.Context, before, after map[string]Node) error {
	var ops []store.TxnOp
	for name, n := range before {
		if _, stays := after[name]; !stays {
			ops = append(ops, r.nodes.Delete(n.key()))
		}
	}
	for name, n := range after {
		if n != before[name] {
			ops = append(ops, r.nodes.Put(n.key(), n))
		}
	}
	for batch := range slices.Chunk(ops, writesPerCommit) {
		revision, err := r.deps.Store.Commit(ctx, append(batch, r.work.Term.Fence())...)
		if err != nil {
			return err
		}
		r.nodeMirror.WaitFor(ctx, revision)
	}
	return nil
}

// savePolicy returns the record's revision, whether or not it has had to be written.
func (r *reconciler) savePolicy(ctx context.Context, stored store.Record[Policy], p Policy, asked Actions) (int64, error) {
	if reflect.DeepEqual(stored.Value, p) {
		return stored.Revision, nil
	}
	ops := []store.TxnOp{r.work.Term.Fence(), r.records.Unchanged(stored.Key, stored.Revision), r.records.Put(stored.Key, p)}
	for _, message := range asked.Messages {
		ops = append(ops, r.deps.Chat.Post(r.work.Clock.Now(), notify.Subject{Kind: notify.Policy, ID: stored.Key}, message))
	}
	for _, missed := range lo.Subset(asked.Missed, 0, writesPerCommit) {
		ops = append(ops, r.deps.Patching.Put(missed))
	}
	return r.deps.Store.Commit(ctx, ops...)
}

// start stores the maintenance and marks the window in one commit.
func (r *reconciler) start(ctx context.Context, p Policy, revision int64, due []*cluster.Node) error {
	err := r.deps.Maintenances.StartForPolicy(ctx, p.Run(), p.Spec.Maintenance, due, func(id string) []store.TxnOp {
		return []store.TxnOp{r.work.Term.Fence(), r.records.Unchanged(p.Spec.Name, revision), r.records.Put(p.Spec.Name, p.WithMaintenance(id))}
	})
	if err != nil && !errors.Is(err, store.ErrConflict) && !fault.Is(err, fault.Unavailable) {
		r.refusal, r.refusedAt = err, r.work.Clock.Now()
	}
	return err
}

func (r *reconciler) check(ctx context.Context, spec Spec, node *cluster.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checking.Insert(node.UID)
	r.work.Go(func() {
		result, err := r.deps.Maintenances.RunCheck(ctx, r.work.Term, spec.Maintenance.Action, node)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.checking.Delete(node.UID)
		if err == nil {
			r.results[node.UID] = checkResult{result, r.checkDigest(spec)}
		}
	})
}

// checksSoFar leaves out the results of a script that the policy no longer has.
func (r *reconciler) checksSoFar(digest string) (results map[types.UID]action.Result, checking sets.Set[types.UID]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.results, func(_ types.UID, result checkResult) bool { return result.digest != digest })
	return lo.MapValues(r.results, func(result checkResult, _ types.UID) action.Result { return result.Result }), r.checking.Clone()
}

func (r *reconciler) forgetResults(stored map[types.UID]action.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for node := range stored {
		delete(r.results, node)
	}
}
