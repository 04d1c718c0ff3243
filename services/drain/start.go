package drain

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// cordonWait is how long Start waits to hear that the hold was placed or refused.
const cordonWait = 10 * time.Second

// Request asks for a drain.
type Request struct {
	Node          string          `json:"node"`
	Reason        string          `json:"reason"`
	Options       rules.Options   `json:"options"`
	DespiteFreeze freeze.Override `json:"despiteFreeze"`
	// TypedName is the node's name as the person has typed it.
	TypedName string `json:"-"`
	// Holder is the maintenance or host down that asks, if any, and Consent is what that has been given earlier.
	Holder  cluster.Holder `json:"-"`
	Consent rules.Consent  `json:"-"`
	// ExcludeFromLoadBalancers is a maintenance's to ask.
	ExcludeFromLoadBalancers bool `json:"-"`
}

// Change describes an action that drains with the request's options, for the audit log.
func (r Request) Change(action string) audit.Change {
	change := audit.Change{Action: action, Target: r.Node, Reason: r.Reason, Continues: true}
	if options := r.Options.InWords(); len(options) > 0 {
		change.Detail = "Options: " + strings.Join(options, "; ") + "."
	}
	change.Detail = strings.TrimSpace(change.Detail + " " + r.DespiteFreeze.Note())
	return change
}

// Start stores a drain and returns once its node is cordoned. If it returns a refusal, the node is untouched.
func (s *Service) Start(ctx context.Context, caller access.Caller, request Request) (started *Drain, err error) {
	request.Options = request.Options.SelectingIn(caller.Scope.Namespaces.List())
	err = s.operations.Do(ctx, caller, Needs(request.Options), request.Change("drain"), func(ctx context.Context) error {
		if err := CheckTypedName(request.Options, request.Node, request.TypedName); err != nil {
			return err
		}
		return store.Retry(ctx, func() error {
			prepared, err := s.Prepare(ctx, caller, request)
			if err == nil {
				started, err = s.submit(ctx, prepared)
			}
			return err
		})
	})
	return started, err
}

// Prepared is a drain that starts when Ops are committed.
type Prepared struct {
	Drain *Drain
	Ops   []store.TxnOp
}

// Prepare checks a request against a fresh read of the node. An automation commits the result
// together with its own state, so that a crash can't come between the two. It asks Kubernetes about the caller,
// and checks the consent. The role that the options take is its caller's to check.
func (s *Service) Prepare(ctx context.Context, by access.Caller, request Request) (Prepared, error) {
	id := store.NewID(s.config.Clock.Now())
	lock, err := s.disruption.Lock(request.Node, id, request.Holder)
	if err != nil {
		return Prepared{}, err
	}
	policy, err := request.Options.Check()
	if err != nil {
		return Prepared{}, err
	}
	policy.Now, policy.InMaintenance = s.config.Clock.Now(), request.Holder.Kind == cluster.ByMaintenance
	policy.Consent = policy.Consent.Plus(request.Consent)
	node, err := s.preflight(ctx, by, request.Node, policy)
	if err != nil {
		return Prepared{}, err
	}
	despiteFreezes, err := s.admit(by, request, s.freezes.InForce().Over(s.model, policy, node.Pods...))
	if err != nil {
		return Prepared{}, err
	}
	planned := plan.MakeFresh(s.model, node, policy)
	given, err := s.BindConsent(ctx, by, "Draining "+node.Name, request.Options, planned.Losses.NeedingConsent())
	if err != nil {
		return Prepared{}, err
	}
	policy.Consent = request.Consent.Plus(given)
	evictionVersion, err := s.checkOwnPermissions(ctx, by, policy, node)
	if err != nil {
		return Prepared{}, err
	}
	requested := Drain{
		ID: id, By: by.Name, ByGroups: by.Groups, Reason: request.Reason, Holder: request.Holder, EvictionVersion: evictionVersion,
		ExcludesFromLoadBalancers: request.ExcludeFromLoadBalancers, DespiteFreezes: despiteFreezes, ByPolicy: by.IsPolicy,
	}
	if policy.WaitForNewNodes {
		if requested.NewNodes.Inherited, err = s.unplacedByLastDrain(ctx, node.Name); err != nil {
			return Prepared{}, err
		}
	}
	d, events := begin(requested, node, planned, observation{config: s.config, policy: policy, model: s.model}, s.config.Clock.Now())
	return Prepared{Drain: &d, Ops: append(slices.Concat(s.drains.Create(id, d), lock), s.putEvents(id, events))}, nil
}

// admit takes a maintenance's override as it was bound at that maintenance's start.
func (s *Service) admit(by access.Caller, request Request, freezes freeze.Set) (freeze.Override, error) {
	if request.Holder.Kind != cluster.ByMaintenance {
		return freezes.Admit(s.operations.Policy, by, request.DespiteFreeze)
	}
	_, err := freezes.Despite(request.DespiteFreeze).Admit(s.operations.Policy, by, nil)
	return request.DespiteFreeze, err
}

// begin returns a drain's first record and events.
func begin(d Drain, node *cluster.Node, planned *plan.Plan, observed observation, now time.Time) (Drain, []Event) {
	s := &step{state: state{Drain: d}, observed: observed, now: now.UTC()}
	s.state.Node, s.state.NodeUID = node.Name, node.UID
	s.state.Options, s.state.Consent = s.observed.policy.Options, s.observed.policy.Consent
	s.state.State, s.state.Started = Running, s.now
	removed := podsToRemove(s.observed.model, s.observed.policy, node)
	if timeout := s.observed.policy.Timeout(removed); timeout > 0 {
		s.state.Deadline = s.now.Add(timeout)
	}
	s.setMessage(msgAsked.With(phrase.Person(d.By), phrase.Text(node.Name), phrase.Number(len(removed))))
	for _, pod := range node.Pods {
		s.addPod(s.newEntry(pod, false))
	}
	s.applyPlan(planned)
	s.state.KeepsNode = s.observed.policy.KeepsNode(node, planned.Count((*plan.Pod).NeedsNode) > 0)
	if s.observed.policy.WaitForNewNodes {
		s.state.NewNodes.After = newestNode(s.observed.model)
	}
	return s.state.Drain, s.actions.events
}

// applyPlan notes what the plan expects of each pod. A node or a pod that is too new for the model goes without.
func (s *step) applyPlan(planned *plan.Plan) {
	byUID := map[types.UID]*plan.Pod{}
	lastWave := 0
	for _, pod := range planned.Pods {
		byUID[pod.UID] = pod
		lastWave = max(lastWave, pod.Wave)
	}
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		pod := byUID[entry.UID]
		if pod == nil {
			continue
		}
		entry.ReturnsWithNode, entry.AtRisk = pod.ReturnsWithNode, pod.Fit != plan.Yes
		entry.Pinned = pod.Pinned
		entry.AdmissionDoubt = admissionDoubt(pod)
		if pod.Wave > 0 && entry.EvictionGroup != ownGroup {
			entry.EvictionGroup = ordinaryGroup - 1 - (lastWave - pod.Wave)
		}
	}
}

// submit stores the drain. Only the controller touches the node, so its refusal comes back through the record.
func (s *Service) submit(ctx context.Context, prepared Prepared) (*Drain, error) {
	revision, err := s.store.Commit(ctx, prepared.Ops...)
	if err != nil {
		return nil, err
	}
	s.disruption.WaitForLock(ctx, revision)
	s.await(ctx, prepared.Drain.ID, cordonWait, func(d *Summary) bool { return d.cordoned || d.State != Running })
	d, err := s.Get(ctx, prepared.Drain.ID)
	if err != nil {
		return prepared.Drain, nil //nolint:nilerr // The drain is stored and will run; an error would say otherwise.
	}
	if d.Refusal == nil {
		return d, nil
	}
	_ = s.erase(ctx, d.ID) // If it stays, it shows as a failed drain.
	kind := fault.Conflict
	if d.Refusal.Forbidden {
		kind = fault.Forbidden
	}
	return nil, fault.New(kind, d.Refusal.Code, "%s", d.Message)
}
