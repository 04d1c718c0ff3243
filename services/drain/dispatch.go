package drain

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	maxInFlight = 16
	// A budget's opening is seen by watch, so this retry is only a safety net.
	maxBudgetDelay = 30 * time.Second
)

// removal is one request to take a pod off its node: an eviction, a delete, or a restart of its rollout.
type removal struct {
	pod *cluster.Pod
	// budget is the key of the budget that it may spend, or empty.
	budget string
	// evictionVersion is empty for a plain delete.
	evictionVersion string
	// grace is nil to keep the pod's own.
	grace   *int64
	restart Restart
}

// answer is how a removal went. obstacle is nil if the API server accepted it.
type answer struct {
	pod      *cluster.Pod
	obstacle *obstacle
	// generation is the Deployment's after a restart.
	generation int64
}

// inFlight maps each pod whose removal has no answer yet to the budget that it may spend.
type inFlight map[types.UID]string

func (f inFlight) has(pod types.UID) bool {
	_, found := f[pod]
	return found
}

// attempt is what is remembered of the requests for one pod.
type attempt struct {
	failures int
	retryAt  time.Time
	// byBudget is set if a budget refused the last one. sentUnder is what the model showed then.
	byBudget  bool
	sentUnder budgetView
}

// budgetView is what a budget's answer for a pod depends on.
type budgetView struct {
	version  uint64
	podReady bool
}

// dispatch asks for every removal that is due. A blocked pod takes no request slot while it waits.
func (s *step) dispatch(node *cluster.Node) {
	group, room := s.currentGroup(node), s.parallelRoom()
	pace := s.newPace()
	spending := sets.New(slices.Collect(maps.Values(s.observed.inFlight))...)
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		if len(s.observed.inFlight)+len(s.actions.removals) >= maxInFlight {
			return
		}
		if s.observed.inFlight.has(entry.UID) || !entry.Remains() || entry.EvictionGroup > group || s.windowHoldsBack(entry) {
			continue
		}
		// The API server spends the budget before it checks the UID, so check it here first.
		pod := s.observed.model.Pod(entry.UID)
		if pod == nil || !s.needsRemoval(entry, pod) || s.standstillHoldsBack(pod) {
			continue
		}
		if room <= 0 && pod.Active() || pace.holdsBack(entry) {
			s.awaitTurn(entry, pod)
			continue
		}
		if s.observed.policy.LacksConsentToForceOut(s.observed.model, node, pod) {
			s.holdBackForcedOut(entry)
			continue
		}
		// Requests under one budget conflict in the API server, which then sleeps half a second.
		budget := s.budgetSpentBy(pod)
		if budget != nil && spending.Has(budget.Key()) || !s.retryIsDue(pod, budget) {
			continue
		}
		spending.Insert(s.requestRemoval(entry, pod, budget).budget)
		pace.noteRequest(entry)
		if pod.Active() {
			room--
		}
	}
}

func (s *step) needsRemoval(entry *Pod, pod *cluster.Pod) bool {
	if pod.Deletion == nil {
		return (entry.State == Pending || entry.State == Blocked) && !entry.Restart.Sent
	}
	// Asking again shortens the wait of a pod that was already terminating.
	grace := s.observed.policy.GracePeriodSeconds
	return entry.State == Terminating && !entry.Evicted && !entry.restarts() && grace != nil && *grace < pod.Deletion.GraceSeconds
}

// awaitTurn takes back a budget's refusal once that budget has opened, since no request will.
func (s *step) awaitTurn(entry *Pod, pod *cluster.Pod) {
	if entry.State == Blocked && s.state.attempts[pod.UID].byBudget && isOpen(s.budgetSpentBy(pod)) {
		s.setPodStatus(entry, podStatus{state: Pending, message: msgAwaitsTurn})
	}
}

func isOpen(budget *cluster.Budget) bool {
	return budget == nil || budget.Processed && budget.DisruptionsAllowed > 0
}

func (s *step) holdBackForcedOut(entry *Pod) {
	if entry.State != Terminating {
		s.setPodStatus(entry, podStatus{Blocked, msgWouldBeForcedOut,
			msgBringNodeBack})
	}
}

// budgetSpentBy returns the budget that evicting the pod counts against, or nil.
func (s *step) budgetSpentBy(pod *cluster.Pod) *cluster.Budget {
	budgets := s.observed.model.BudgetsOf(pod.PodMeta)
	if len(budgets) != 1 || s.observed.policy.DisableEviction || rules.BypassesBudget(pod, budgets[0]) {
		return nil
	}
	return budgets[0]
}

func viewOf(pod *cluster.Pod, budget *cluster.Budget) budgetView {
	view := budgetView{podReady: pod.Ready}
	if budget != nil {
		view.version = budget.Version
	}
	return view
}

// retryIsDue holds after the backoff, and at once when the budget that refused has opened.
func (s *step) retryIsDue(pod *cluster.Pod, budget *cluster.Budget) bool {
	last := s.state.attempts[pod.UID]
	return !s.now.Before(last.retryAt) || last.byBudget && isOpen(budget) && viewOf(pod, budget) != last.sentUnder
}

func (s *step) requestRemoval(entry *Pod, pod *cluster.Pod, budget *cluster.Budget) removal {
	if entry.Owner != nil && pod.Deletion == nil && !entry.restarts() {
		entry.Before = currentMark(s.observed.model, entry.Owner)
	}
	last := s.state.attempts[pod.UID]
	last.sentUnder = viewOf(pod, budget)
	s.state.attempts[pod.UID] = last

	request := removal{pod: pod, evictionVersion: s.state.EvictionVersion, grace: s.observed.policy.GracePeriodSeconds, restart: entry.Restart}
	if budget != nil {
		request.budget = budget.Key()
	}
	s.actions.removals = append(s.actions.removals, request)
	return request
}

func (s *step) applyAnswer(a answer) {
	entry := s.state.entryOf(a.pod.UID)
	switch {
	case a.obstacle != nil:
		s.applyObstacle(entry, *a.obstacle)
	case entry.restarts():
		entry.Restart.Sent, entry.Restart.Generation = true, a.generation
		s.setPodStatus(entry, podStatus{Blocked, msgRestarted, msgCheckNewPod})
	default:
		entry.Evicted = true
		s.setPodStatus(entry, s.evictedStatus(a.pod))
	}
}

func (s *step) applyObstacle(entry *Pod, o obstacle) {
	limit := controller.MaxDelay
	if o.byBudget && s.observed.model.Readable(cluster.Budgets) {
		limit = maxBudgetDelay
	}
	last := s.state.attempts[entry.UID]
	last.failures++
	last.byBudget = o.byBudget
	last.retryAt = s.now.Add(max(controller.Backoff(last.failures, limit), o.retryAfter))
	s.state.attempts[entry.UID] = last

	if o.message.IsZero() || entry.State == Terminating {
		return
	}
	status := podStatus{Blocked, o.message, o.nextStep}
	if o.nonRetryable {
		entry.NonRetryable = true
		status.state = Stuck
	}
	s.setPodStatus(entry, status)
}

// parallelRoom is how many more running pods maxParallel lets go.
func (s *step) parallelRoom() int {
	if s.observed.policy.MaxParallel == 0 {
		return len(s.state.Pods)
	}
	return s.observed.policy.MaxParallel - s.state.countPods(s.takesParallelPlace)
}

// takesParallelPlace holds until a pod's replacement is Ready. If that can't happen while
// the node is cordoned, or can't be seen, it holds only until the pod has stopped.
func (s *step) takesParallelPlace(p *Pod) bool {
	if s.observed.inFlight.has(p.UID) {
		return true
	}
	if _, followed := p.Owner.Resource(); followed && p.expectsReplacement() && !p.Pinned {
		return p.awaitsReplacement()
	}
	return p.Evicted && p.State == Terminating
}
