package policy

import (
	"cmp"
	"context"
	"strings"

	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
)

// Deps are what the service is built on.
type Deps struct {
	Store        *store.Scope
	Model        *cluster.Model
	Maintenances *maintenance.Service
	Patching     *patching.Service
	Disruptions  *disruption.Service
	Freezes      *freeze.Service
	Operations   operation.Executor
	Chat         *notify.Chat
	Clock        clock.PassiveClock
}

// Service keeps, runs and reports policies.
type Service struct {
	config Config
	deps   Deps

	records       store.Collection[Policy]
	mirror        *store.Mirror[Policy, Policy]
	nodes         store.Collection[Node]
	nodeMirror    *store.Mirror[Node, Node]
	problems      store.Collection[[]FileProblem]
	problemMirror *store.Mirror[[]FileProblem, []FileProblem]
}

func recordsIn(scope *store.Scope) store.Collection[Policy] {
	return store.NewCollection[Policy](scope, "policies", 1)
}

func (n Node) key() string { return n.Policy + "/" + n.Name }

// New loads the policies. Run follows them, and the controllers act on them.
func New(ctx context.Context, config Config, deps Deps) (_ *Service, err error) {
	s := &Service{
		config: config, deps: deps, records: recordsIn(deps.Store),
		nodes:    store.NewCollection[Node](deps.Store, "policy-nodes", 1),
		problems: store.NewCollection[[]FileProblem](deps.Store, "policy-files", 1),
	}
	if s.mirror, err = store.NewMirror(ctx, s.records, store.Whole); err != nil {
		return nil, err
	}
	if s.nodeMirror, err = store.NewMirror(ctx, s.nodes, store.Whole); err != nil {
		return nil, err
	}
	s.problemMirror, err = store.NewMirror(ctx, s.problems, store.Whole)
	return s, err
}

// Run follows the stored policies until ctx ends.
func (s *Service) Run(ctx context.Context) {
	background.All(ctx, s.mirror.Run, s.nodeMirror.Run, s.problemMirror.Run)
}

// Changes has a signal for each kind of record.
func (s *Service) Changes() []*background.Signal {
	return []*background.Signal{s.mirror.Changes(), s.nodeMirror.Changes(), s.problemMirror.Changes()}
}

// SuspendRestored holds the policies of a restored store. Since the backup, one may have failed, or have been deleted. Call it before New.
func SuspendRestored(ctx context.Context, scope *store.Scope, condition store.TxnOp) error {
	return recordsIn(scope).EditAll(ctx, condition, func(p *Policy) bool {
		p.Hold = Hold{Why: phrase.Join(msgRestored, p.Hold.Why.Without(msgRestored)), Restored: true}
		return true
	})
}

// Backfill returns the operations that store a policy with what it knows of its nodes. It is for a made-up past.
func (s *Service) Backfill(p Policy, nodes []Node) []store.TxnOp {
	ops := []store.TxnOp{s.records.Put(p.Spec.Name, p)}
	for _, n := range nodes {
		n.Policy, n.CheckDigest = p.Spec.Name, s.checkDigest(p.Spec)
		ops = append(ops, s.nodes.Put(n.key(), n))
	}
	return ops
}

func (s *Service) nodesOf(policy string) map[string]Node {
	return lo.KeyBy(s.nodeMirror.Select(func(n Node) bool { return n.Policy == policy }), func(n Node) string { return n.Name })
}

func (s *Service) checkDigest(spec Spec) string {
	work, _ := s.deps.Maintenances.Actions().Find(spec.Maintenance.Action)
	return work.CheckDigest()
}

func errNoSuchPolicy(name string) error {
	return fault.New(fault.NotFound, "policy-not-found", "There is no policy %q.", phrase.Clip(name, 64))
}

func (s *Service) checkRoom() error {
	if len(s.mirror.Select(Policy.exists)) >= maxPolicies {
		return fault.New(fault.Conflict, "too-many-policies", "A cluster has at most %d policies. Delete one first.", maxPolicies)
	}
	return nil
}

func change(action, name string) audit.Change {
	return audit.Change{Action: action, Target: "policy/" + phrase.Clip(name, 64)}
}

func (s Spec) change(action string) audit.Change {
	described := change(action, s.Name)
	described.Detail = strings.Join(strings.Fields(s.YAML()), " ")
	return described
}

// edit stores what apply makes of a policy, or deletes it for nil. apply gets nil if there is none of the name.
func (s *Service) edit(ctx context.Context, caller access.Caller, name string, audited audit.Change, apply func(context.Context, *Policy) (*Policy, error)) error {
	return s.deps.Operations.Do(ctx, caller, access.ManagePolicies, audited, func(ctx context.Context) error {
		return store.Retry(ctx, func() error {
			record, err := s.records.Get(ctx, name)
			if err != nil {
				return err
			}
			next, err := apply(ctx, lo.Ternary(record.Value.exists(), &record.Value, nil))
			if err != nil {
				return err
			}
			op := s.records.Delete(name)
			if next != nil {
				op = s.records.Put(name, *next)
			}
			revision, err := s.deps.Store.Commit(ctx, s.records.Unchanged(name, record.Revision), op)
			s.mirror.WaitFor(ctx, revision)
			return err
		})
	})
}

func checkEditable(name string, p *Policy) error {
	switch {
	case p == nil:
		return errNoSuchPolicy(name)
	case p.File != "":
		return fault.New(fault.Conflict, "policy-from-file", "Policy %s is from the file %s. Change it there.", name, p.File)
	}
	return nil
}

// checkRequested is for a Spec that has its defaults, and that no file has given.
func (s *Service) checkRequested(spec Spec) error {
	if len(spec.Clusters) > 0 {
		return invalidAt("clusters", "Only a file takes clusters. A request makes its policy in the cluster that it is sent to.")
	}
	return spec.check(s.deps.Maintenances)
}

// accept counts an admin's edit as the look that a hold waits for.
func (s *Service) accept(ctx context.Context, editor access.Caller, p Policy, spec Spec) (*Policy, error) {
	spec = spec.WithDefaults()
	if err := s.checkRequested(spec); err != nil {
		return nil, err
	}
	p.Hold = Hold{}
	return new(p.withSpec(spec, "", editor.Name, s.deps.Clock.Now())), s.deps.Maintenances.CheckRightsForPolicy(ctx, editor, spec.Maintenance)
}

// Create stores a new policy.
func (s *Service) Create(ctx context.Context, caller access.Caller, spec Spec) error {
	return s.edit(ctx, caller, spec.Name, spec.change("create-policy"), func(ctx context.Context, p *Policy) (*Policy, error) {
		if p != nil {
			return nil, fault.New(fault.Conflict, "policy-exists", "There is a policy %s already. Edit that, or choose another name.", spec.Name)
		}
		if err := s.checkRoom(); err != nil {
			return nil, err
		}
		return s.accept(ctx, caller, Policy{}, spec)
	})
}

// Replace gives a policy another Spec, which may leave the name out. A maintenance that is under way keeps the earlier one.
func (s *Service) Replace(ctx context.Context, caller access.Caller, name string, spec Spec) error {
	spec.Name = cmp.Or(spec.Name, name)
	return s.edit(ctx, caller, name, spec.change("edit-policy"), func(ctx context.Context, p *Policy) (*Policy, error) {
		if err := checkEditable(name, p); err != nil {
			return nil, err
		}
		if spec.Name != name {
			return nil, invalidAt("name", "A policy keeps its name. To rename %s, make another and delete it.", name)
		}
		return s.accept(ctx, caller, *p, spec)
	})
}

// Delete removes a policy. Its maintenance finishes the nodes that are out, and takes no more.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string) error {
	return s.edit(ctx, caller, name, change("delete-policy", name), func(_ context.Context, p *Policy) (*Policy, error) {
		return nil, checkEditable(name, p)
	})
}

// Resume lifts a policy's hold, also that of one from a file.
func (s *Service) Resume(ctx context.Context, caller access.Caller, name string) error {
	return s.edit(ctx, caller, name, change("resume-policy", name), func(ctx context.Context, p *Policy) (*Policy, error) {
		switch {
		case p == nil:
			return nil, errNoSuchPolicy(name)
		case p.Hold.Why.IsZero():
			return nil, fault.New(fault.Conflict, "policy-state", "Policy %s is not waiting to be resumed. If its maintenance is paused, decide there.", name)
		}
		p.Hold = Hold{}
		return p, s.deps.Maintenances.CheckRightsForPolicy(ctx, caller, p.Spec.Maintenance)
	})
}
