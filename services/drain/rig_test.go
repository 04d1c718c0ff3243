package drain_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(labtest.Main(m))
}

var ana = access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}

// stranding is for a pool that has no other node for the pods.
var stranding = rules.Options{AllowUnreplaced: true}

// rig is a pool with one node to drain, and a drain service with a store of its own.
type rig struct {
	*labtest.Pool
	node string

	// These may be set until the service is first used.
	config      drain.Config
	credentials *rest.Config
	intercept   func(w http.ResponseWriter, r *http.Request) (answered bool)

	drains *drain.Service
	nodes  *nodes.Service
	model  *cluster.Model
	store  *store.Scope
	// stopActing drops the drains where they stand, as a crash would.
	stopActing func()

	mu        sync.Mutex
	evictions []string
}

func newRig(t *testing.T, l func(testing.TB) *lab.Lab) *rig {
	t.Helper()
	t.Parallel()
	pool := labtest.NewPool(t, l(t))
	return rigFor(pool, pool.Node())
}

func rigFor(pool *labtest.Pool, node string) *rig {
	return &rig{Pool: pool, node: node, credentials: pool.Config, config: drain.Config{Keep: time.Hour, VolumeWait: time.Hour, ClaimFor: time.Minute, Clock: clock.RealClock{}}}
}

// service starts late, so that its first list has all that the test set up.
func (r *rig) service() *drain.Service {
	t, ctx := r.T, r.T.Context()
	if r.drains != nil {
		return r.drains
	}
	conn, err := cluster.Connect(ctx, cluster.Target{Kubeconfig: labtest.Kubeconfig(t, labtest.Through(t, r.credentials, r.relay))})
	labtest.Must(t, err)
	r.store = storetest.Scope(t)
	model, follow := cluster.Follow(conn)
	log := audit.New(audit.Config{Keep: time.Hour, Clock: clock.RealClock{}}, r.store)
	r.model, r.nodes = model, nodes.New(conn, model, operation.Executor{Audit: log}, nil)
	owner, err := disruption.New(ctx, r.store, model, nil, operation.Executor{}, clock.RealClock{})
	labtest.Must(t, err)
	r.drains, err = drain.New(ctx, r.config, drain.Deps{
		Store: r.store, Conn: conn, Model: model, Nodes: r.nodes, Disruptions: owner, Operations: operation.Executor{Audit: log},
	})
	labtest.Must(t, err)
	labtest.Background(t, follow, log.Run, owner.Run, r.drains.Run)
	r.act()
	labtest.Eventually(t, "the model has synced", func() bool { return model.Freshness().Synced })
	return r.drains
}

func (r *rig) act() {
	r.stopActing = labtest.Background(r.T, func(ctx context.Context) {
		r.store.Lead(ctx, func() bool { return true }, func(ctx context.Context, term *store.Term) {
			controller.Run(ctx, clock.RealClock{}, term, r.drains.Controller(), r.drains.FollowUpController())
		})
	})
}

func (r *rig) relay(w http.ResponseWriter, request *http.Request, server http.Handler) {
	if r.intercept == nil || !r.intercept(w, request) {
		server.ServeHTTP(w, request)
	}
	if isEviction(request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.evictions = append(r.evictions, path.Base(path.Dir(request.URL.Path)))
	}
}

func isEviction(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/eviction") }

// asked counts the answered evictions of pods whose names begin so.
func (r *rig) asked(prefix string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(lo.Filter(r.evictions, func(name string, _ int) bool { return strings.HasPrefix(name, prefix) }))
}

func (r *rig) try(options rules.Options) (*drain.Drain, error) {
	return r.service().Start(r.T.Context(), ana, drain.Request{Node: r.node, TypedName: r.node, Reason: "patching", Options: options})
}

func (r *rig) start(options rules.Options) *drain.Drain {
	r.T.Helper()
	d, err := r.try(options)
	labtest.Must(r.T, err)
	return d
}

func (r *rig) await(d *drain.Drain, what string, holds func(*drain.Drain) bool) *drain.Drain {
	r.T.Helper()
	if !labtest.Soon(func() bool {
		now, err := r.drains.Get(r.T.Context(), d.ID)
		labtest.Must(r.T, err)
		d = now
		return holds(d) || d.State != drain.Running
	}) || !holds(d) {
		r.T.Fatalf("waiting until %s, the drain is %s: %s\n%+v", what, d.State, d.Message, d.Pods)
	}
	return d
}

// awaitPod waits until the pod whose name begins so is in a state, with all the words in its message.
func (r *rig) awaitPod(d *drain.Drain, prefix string, state drain.PodState, words ...string) drain.Pod {
	r.T.Helper()
	return podOf(r.await(d, prefix+" is "+string(state)+" "+strings.Join(words, ", "), func(d *drain.Drain) bool {
		pod := podOf(d, prefix)
		return pod.State == state && hasAll(pod.Message.String(), words...)
	}), prefix)
}

// ends waits for the drain's end, which must be in a state, with all the words in its message.
func (r *rig) ends(d *drain.Drain, state drain.State, words ...string) *drain.Drain {
	r.T.Helper()
	d = r.await(d, "it ends as "+string(state)+" "+strings.Join(words, ", "), func(d *drain.Drain) bool {
		return d.State == state && hasAll(d.Message.String(), words...)
	})
	for _, pod := range d.Pods {
		if pod.Remains() && (state == drain.Succeeded || pod.Message.IsZero() || pod.NextStep.IsZero()) {
			r.T.Errorf("a %s drain left %+v", state, pod)
		}
	}
	return d
}

func (r *rig) cancel(d *drain.Drain) *drain.Drain {
	r.T.Helper()
	_, err := r.drains.Cancel(r.T.Context(), ana, d.ID)
	labtest.Must(r.T, err)
	return r.ends(d, drain.Cancelled, "ana")
}

func (r *rig) refused(options rules.Options, kind fault.Kind, words ...string) {
	r.T.Helper()
	if _, err := r.try(options); !fault.Is(err, kind) || !hasAll(err.Error(), words...) {
		r.T.Fatalf("got %v, want a refusal of kind %d with %q", err, kind, words)
	}
}

func (r *rig) untouched() {
	r.T.Helper()
	if node := r.ReadNode(r.node); node.Spec.Unschedulable || node.Annotations[cluster.HoldsAnnotation] != "" || r.asked("") > 0 {
		r.T.Errorf("the node was touched: %+v, %d evictions", node.Spec, r.asked(""))
	}
	if kept := r.drains.Headings(func(store.Heading) bool { return true }); len(kept) > 0 {
		r.T.Errorf("a refused drain was kept: %+v", kept[0])
	}
}

// guarded runs an app of which no pod may be evicted.
func (r *rig) guarded(name string, replicas int32) {
	r.T.Helper()
	app := r.App(name)
	r.Run(app.StatefulSet(replicas), app.Budget(0))
}

func podOf(d *drain.Drain, prefix string) drain.Pod {
	for _, pod := range d.Pods {
		if strings.HasPrefix(pod.Name, prefix) {
			return pod
		}
	}
	return drain.Pod{}
}

func hasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func seconds(n int64) *int64 { return &n }
