package plan_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/informers"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

var (
	clusters  = flag.Int("clusters", 24, "how many generated clusters the real controllers and scheduler judge")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first of them")
	atOnce    = flag.Int("at-once", 24, "how many of them run at a time; most of a cluster's time is spent in backoffs")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(labtest.Main(m))
}

// bench is what all generated clusters share: each is a pool in one lab.
type bench struct {
	model     *cluster.Model
	drains    *drain.Service
	informers informers.SharedInformerFactory
}

func newBench(t *testing.T, l *lab.Lab) *bench {
	ctx, scope := t.Context(), storetest.Scope(t)
	conn, err := cluster.Connect(ctx, cluster.Target{Kubeconfig: l.Kubeconfig})
	labtest.Must(t, err)
	model, follow := cluster.Follow(conn)
	log := audit.New(audit.Config{Keep: time.Hour, Clock: clock.RealClock{}}, scope)
	owner, err := disruption.New(ctx, scope, model, nil, operation.Executor{}, clock.RealClock{})
	labtest.Must(t, err)
	operations := operation.Executor{Audit: log}
	config := drain.Config{Keep: time.Hour, ClaimFor: time.Minute, Clock: clock.RealClock{}}
	drains, err := drain.New(ctx, config, drain.Deps{
		Store: scope, Conn: conn, Model: model, Nodes: nodes.New(conn, model, operations, nil), Disruptions: owner, Operations: operations,
	})
	labtest.Must(t, err)
	labtest.Background(t, follow, log.Run, owner.Run, drains.Run, func(ctx context.Context) {
		scope.Lead(ctx, func() bool { return true }, func(ctx context.Context, term *store.Term) {
			controller.Run(ctx, clock.RealClock{}, term, drains.Controller(), drains.FollowUpController())
		})
	})

	factory := informers.NewSharedInformerFactory(l.Client, 0)
	factory.Core().V1().Pods().Informer()
	factory.Batch().V1().Jobs().Informer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	labtest.Eventually(t, "the model has synced", func() bool { return model.Freshness().Synced })
	return &bench{model: model, drains: drains, informers: factory}
}

// score adds up all clusters.
type score struct {
	sync.Mutex
	judged, pods int
	// answers counts the pods by what the plan said, and unknowns by why it could not say.
	answers, unknowns map[string]int
	verdicts          map[plan.Verdict]int
	wrong             map[string]int
	// decided counts the clusters in which a rule turned a yes into a no.
	decided map[string]int
}

func TestTheRealSchedulerAgrees(t *testing.T) {
	total := &score{answers: map[string]int{}, unknowns: map[string]int{}, verdicts: map[plan.Verdict]int{}, wrong: map[string]int{}, decided: map[string]int{}}
	generate(t, *clusters, func(g *generator) { g.run(total) })
	total.report(t)
}

// generate gives each of so many subtests an empty pool in one lab.
func generate(t *testing.T, count int, judge func(*generator)) {
	l := labtest.Full(t)
	shared := newBench(t, l)
	// t.Parallel would run only as many as there are cores.
	var running errgroup.Group
	running.SetLimit(*atOnce)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		running.Go(func() error {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				judge(&generator{Pool: labtest.NewPool(t, l), bench: shared, random: rand.New(rand.NewPCG(uint64(seed), 0))})
			})
			return nil
		})
	}
	labtest.Must(t, running.Wait())
}

func (g *generator) run(total *score) {
	leaving := g.build()
	g.awaitModel()
	p, err := plan.Make(g.model, leaving, rules.Options{Force: g.chance(50), DisableEviction: g.chance(10), ProtectedPods: rules.EvictProtected})
	labtest.Must(g.T, err)
	defer g.logFailure(p)
	deciding := g.decidingRules(leaving)
	trial := g.carryOut(p)
	trial.judge()
	total.add(trial, deciding)
}

func (s *score) add(t *trial, deciding []string) {
	s.Lock()
	defer s.Unlock()
	s.judged++
	s.pods += len(t.plan.Pods)
	s.verdicts[t.plan.Verdict]++
	for _, pod := range t.plan.Pods {
		switch {
		case !pod.Replaced:
			s.answers["not made again"]++
		case pod.Wave > 0:
			s.answers["yes by order"]++
		default:
			s.answers[string(pod.Fit)]++
		}
		if isUnknown(pod) {
			s.unknowns[whyUnknown(t.plan, pod)]++
			t.T.Log("unknown:", pod.Name, pod.Explanation())
		}
	}
	for answer, count := range t.wrong {
		s.wrong[answer] += count
	}
	for _, rule := range deciding {
		s.decided[rule]++
	}
}

func whyUnknown(p *plan.Plan, pod *plan.Pod) string {
	switch {
	case pod.Has(rules.MayNotBeReplaced):
		return "may not be made"
	case len(p.Nodes) > 1:
		return "fit, two nodes"
	}
	return "fit, one node"
}

func (s *score) report(t *testing.T) {
	unknown := s.answers[string(plan.Unknown)]
	t.Logf("%d clusters judged, %d pods: %v", s.judged, s.pods, s.answers)
	t.Logf("unknown: %.1f%%, %v", 100*float64(unknown)/float64(max(s.pods, 1)), s.unknowns)
	t.Logf("verdicts: %v; wrong: %v", s.verdicts, s.wrong)
	t.Logf("clusters by deciding rule: %v", s.decided)
	// The scheduler breaks ties at random, so a small sample's share swings too much to hold to a limit.
	if *clusters >= 300 && 10*unknown > s.pods {
		t.Errorf("%d of %d pods are unknown, more than a tenth", unknown, s.pods)
	}
	if *clusters >= 20 && (s.answers[string(plan.No)] == 0 || s.answers["not made again"] == 0 || 3*s.answers[string(plan.Yes)] < s.pods) {
		t.Errorf("the sample proves little: %v", s.answers)
	}
	for rule := range relaxations {
		if *clusters >= 300 && s.decided[rule] == 0 {
			t.Errorf("%q decided nothing", rule)
		}
	}
}
