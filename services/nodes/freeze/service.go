package freeze

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
)

// Deps are what the service is built on.
type Deps struct {
	Store      *store.Scope
	Model      *cluster.Model
	Operations operation.Executor
	Chat       *notify.Chat
	Clock      clock.PassiveClock
}

// Service sets, lifts and reports freezes. A nil Service has none.
type Service struct {
	deps    Deps
	records store.Collection[Freeze]
	mirror  *store.Mirror[Freeze, Freeze]
}

// New loads the freezes. Run follows them, and Controller announces their starts and ends.
func New(ctx context.Context, deps Deps) (_ *Service, err error) {
	s := &Service{deps: deps, records: store.NewCollection[Freeze](deps.Store, "freezes", 1)}
	s.mirror, err = store.NewMirror(ctx, s.records, store.Whole)
	return s, err
}

// Run follows other replicas' changes until ctx ends.
func (s *Service) Run(ctx context.Context) { s.mirror.Run(ctx) }

// Changes signals each change, also a freeze's start and its end.
func (s *Service) Changes() *background.Signal {
	if s == nil {
		return &background.Signal{}
	}
	return s.mirror.Changes()
}

// All has those that have ended too, the newest first. It makes no request.
func (s *Service) All() Set {
	if s == nil {
		return nil
	}
	return s.mirror.All()
}

// InForce selects those that hold now.
func (s *Service) InForce() Set {
	if s == nil {
		return nil
	}
	return s.All().In(s.deps.Clock.Now(), InForce)
}

// IsClusterFrozen reports whether a freeze of the whole cluster holds now.
func (s *Service) IsClusterFrozen() bool { return len(s.InForce().OfCluster()) > 0 }

// Metrics reports whether the cluster is frozen.
func (s *Service) Metrics() prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "nodeyard_frozen", Help: "1 while the whole cluster is frozen."}
	return prometheus.NewGaugeFunc(options, func() float64 { return lo.Ternary(s.IsClusterFrozen(), 1.0, 0) })
}

// NeedsForNamespace is the permission to set or to lift a namespace's freeze. Where Kubernetes is asked, its answer counts in place of the role.
func (s *Service) NeedsForNamespace(caller access.Caller) access.Permission {
	if s.deps.Operations.RBAC.Narrows(caller) {
		return access.FreezeNamespace
	}
	return access.Freeze
}

func (s *Service) checkOwnsNamespace(ctx context.Context, caller access.Caller, namespace string) error {
	if namespace == "" {
		return nil
	}
	if err := s.deps.Operations.RBAC.Require(ctx, caller, rbac.CreateBudget(namespace)); err != nil {
		return err
	}
	if !caller.Scope.Namespaces.Matcher()(namespace) {
		return s.deps.Operations.RBAC.Refusal(caller, rbac.ListPods(namespace).String())
	}
	return nil
}

// change keeps a namespace and its reason in the detail, which other tenants don't get.
func (f Freeze) change(action string) audit.Change {
	change := audit.Change{Action: action, Target: "freeze/" + f.ID, Reason: f.Reason}
	if f.Namespace != "" {
		change.Reason, change.Detail = "", "Of namespace "+phrase.Clip(f.Namespace, 64)+". "+f.Reason
	}
	return change
}

// repeats holds for a request that is sent again. A second record would outlast the lifting of the first.
func (f Freeze) repeats(other Freeze, now time.Time) bool {
	isSameStart := f.From.Equal(other.From) || f.PhaseAt(now) == InForce && other.PhaseAt(now) == InForce
	return isSameStart && f.Until.Equal(other.Until) && f.By == other.By && f.Namespace == other.Namespace && f.Reason == other.Reason
}

// Create stores a freeze, or returns the one that the same request has stored before.
func (s *Service) Create(ctx context.Context, caller access.Caller, request Request) (f Freeze, err error) {
	now := s.deps.Clock.Now()
	asked, needs := Freeze{ID: store.NewID(now), Namespace: request.Namespace, Reason: request.Reason}, access.Freeze
	if request.Namespace != "" {
		needs = s.NeedsForNamespace(caller)
	}
	err = s.deps.Operations.Do(ctx, caller, needs, asked.change("freeze"), func(ctx context.Context) error {
		if err := fault.CheckLength("reason", request.Reason, audit.MaxReasonLength); err != nil {
			return err
		}
		if err := s.checkOwnsNamespace(ctx, caller, request.Namespace); err != nil {
			return err
		}
		return store.Retry(ctx, func() (err error) {
			unchanged := s.records.NoneWrittenAfter(s.mirror.Revision())
			if f, err = request.resolve(s.All(), now); err != nil {
				return err
			}
			f.ID, f.By = asked.ID, caller.Name
			if same, found := lo.Find(s.All(), func(other Freeze) bool { return f.repeats(other, now) }); found {
				f = same
				return nil
			}
			if f.Namespace == "" {
				// Nothing that tenants write may keep the cluster from being frozen.
				return s.save(ctx, f, f.announcement())
			}
			if !slices.Contains(s.deps.Model.NamespaceNames(), f.Namespace) {
				return fault.New(fault.NotFound, "namespace-not-found", "There is no namespace %s.", f.Namespace)
			}
			return s.save(ctx, f, f.announcement(), unchanged)
		})
	})
	return f, err
}

// Lift ends a freeze, or calls off one that has not begun.
func (s *Service) Lift(ctx context.Context, caller access.Caller, id string) error {
	record, readErr := s.records.Get(ctx, id)
	f, needs := record.Value, access.LiftFreeze
	// Another tenant's freeze is answered as if there were none.
	isShown := record.Revision != 0 && len(Set{f}.Narrow(caller.Scope.Namespaces.Matcher())) > 0
	if !isShown {
		f = Freeze{ID: phrase.Clip(id, 64)}
	}
	isByOwner := f.Namespace != "" && !s.deps.Operations.Policy.Grants(caller).Allows(access.LiftFreeze)
	if isByOwner {
		needs = s.NeedsForNamespace(caller)
	}
	return s.deps.Operations.Do(ctx, caller, needs, f.change("unfreeze"), func(ctx context.Context) error {
		now := s.deps.Clock.Now().UTC()
		switch {
		case readErr != nil:
			return readErr
		case !isShown || f.PhaseAt(now) == Ended:
			return fault.New(fault.NotFound, "freeze-not-found", "There is no freeze %q, or it has ended.", f.ID)
		case isByOwner:
			if err := s.checkOwnsNamespace(ctx, caller, f.Namespace); err != nil {
				return err
			}
		}
		lifted := f.liftedAt(now)
		return s.save(ctx, lifted, lifted.announcement()+" "+caller.Name+" has lifted it.")
	})
}

// liftedAt gives a freeze that has not begun no length, so that it counts against nothing.
func (f Freeze) liftedAt(now time.Time) Freeze {
	if f.PhaseAt(now) == Scheduled || f.From.After(now) {
		f.From = now
	}
	f.Until, f.Announced = now, Ended
	return f
}

func (s *Service) save(ctx context.Context, f Freeze, message string, conditions ...store.TxnOp) error {
	post := s.deps.Chat.Post(s.deps.Clock.Now(), notify.Subject{Kind: notify.Freeze, ID: f.ID, State: string(f.Announced)}, message)
	revision, err := s.deps.Store.Commit(ctx, append(conditions, s.records.Put(f.ID, f), post)...)
	s.mirror.WaitFor(ctx, revision)
	return err
}
