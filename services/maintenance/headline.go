package maintenance

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// A headline names this many drains, and this many workloads, and counts the rest.
const namedInHeadline = 10

// Headline says what has come of the maintenance so far, the worst first. The board, the list, the CSV, the audit entry and the chat all have it.
func (m *Maintenance) Headline() phrase.Message {
	switch {
	case !m.Outcome.IsZero():
		return m.Outcome
	case !m.Over():
		return phrase.Join(m.Problems(), m.progress())
	}
	var cancelled phrase.Message
	if m.CancelledBy != "" {
		cancelled = msgCancelledBy.With(phrase.Person(m.CancelledBy))
	}
	return phrase.Join(m.Problems(), cancelled, m.counts(), m.describeReplacements(), naming(msgScaledAway, m.namesWhere((*Node).isScaledAway)), m.describeUnchecked())
}

// Problems is the part of the headline that calls for a look. It says nothing if all has gone as asked.
func (m *Maintenance) Problems() phrase.Message {
	return phrase.Join(
		m.describeHarm(),
		m.describeOutages(true),
		m.describeShortfalls(),
		m.describeFailures(),
		m.describeUnmet(),
		m.describeOutages(false),
		naming(msgStillLeaving, m.Left.Leaving),
		naming(msgStillCordoned, m.Left.Cordoned),
		naming(msgStillNotReady, m.Left.NotReady),
		naming(msgStoppedInWork, m.namesWhere((*Node).wasStoppedInWork)),
		naming(msgWorkedOnly, m.namesWhere((*Node).wasOnlyWorkedOn)),
		naming(msgDeletedInWork, m.namesWhere(func(n *Node) bool { return m.isMissing(n) && n.Deletion.DuringWork })),
		naming(msgDeletedBeforeWork, m.namesWhere(func(n *Node) bool { return m.isMissing(n) && !n.Deletion.DuringWork })),
		naming(msgDeletedSince, m.Left.DeletedSince),
		m.describeWaivers(),
		naming(msgNodesPassedOver, m.passedOver()),
		naming(msgLeftOut, m.namesWhere((*Node).wasLeftOut)),
		naming(msgNewcomers, m.Left.Newcomers),
	)
}

// Troubled reports whether the headline has any problem.
func (m *Maintenance) Troubled() bool {
	return len(m.StillOut)+len(m.HarmedOn) > 0 || !m.Problems().IsZero()
}

// HasFailures reports whether a step has failed on a node that had been taken, or has given another result than is expected.
func (m *Maintenance) HasFailures() bool {
	return len(m.Unmet()) > 0 || slices.ContainsFunc(failureWordings, func(w failureWording) bool { return len(m.failedIn(w.steps)) > 0 })
}

// Harmed reports whether a workload has lost work, or was left with no Ready replica.
func (m *Maintenance) Harmed() bool {
	return len(m.HarmedOn)+len(m.Outages.List) > 0 || !m.describeHarm().IsZero()
}

// isMissing holds for a node that is gone though nobody meant it to go.
func (m *Maintenance) isMissing(n *Node) bool {
	if n.Deletion == nil || n.Is(Done) || n.wasScaledAway() {
		return false
	}
	return m.AfterDrain != Replace || !n.Deletion.InTurn || n.finished()
}

func (n *Node) isScaledAway() bool { return n.Is(Deleted) && n.wasScaledAway() }

func (m *Maintenance) passedOver() []string {
	return m.namesWhere(func(n *Node) bool { return n.PassedOver })
}

func (n *Node) wasLeftOut() bool {
	return n.Is(Skipped) && !n.PassedOver && !n.wasStoppedInWork() && !n.wasOnlyWorkedOn()
}

func (n *Node) wasOnlyWorkedOn() bool { return n.Is(Skipped) && n.Work.Stage == WorkEnded }

func (n *Node) wasStoppedInWork() bool {
	return n.Is(Skipped) && n.Work.Stage != WorkEnded && (n.Work.Stage != WorkPending || n.Work.Run.Step != "")
}

// naming says nothing if there are no nodes to name.
func naming(wording phrase.Wording, nodes []string) phrase.Message {
	if len(nodes) == 0 {
		return phrase.Message{}
	}
	return wording.With(nodeNames(nodes))
}

// firstFew counts the messages that it leaves out.
func firstFew(messages []phrase.Message, rest phrase.Wording) phrase.Message {
	if len(messages) <= namedInHeadline {
		return phrase.Join(messages...)
	}
	return phrase.Join(phrase.Join(messages[:namedInHeadline]...), rest.With(phrase.Number(len(messages)-namedInHeadline)))
}

func (m *Maintenance) describeUnmet() phrase.Message {
	if m.AfterDrain == Replace {
		return naming(msgNewNodeUnmet, m.Unmet())
	}
	return naming(msgUnmet, m.Unmet())
}

func (m *Maintenance) describeHarm() phrase.Message {
	var harms []phrase.Message
	for i := range m.Nodes {
		if n := &m.Nodes[i]; !n.Harm.IsZero() {
			harms = append(harms, aboutNode(n, n.Harm))
		}
	}
	return firstFew(harms, msgMoreHarm)
}

// describeOutages is about those that last, or about those that are over. The longest come first.
func (m *Maintenance) describeOutages(lasting bool) phrase.Message {
	outages := lo.Filter(m.Outages.List, func(o Outage, _ int) bool { return o.Since.IsZero() != lasting })
	until := cmp.Or(m.Ended, m.LastReconciled)
	slices.SortStableFunc(outages, func(a, b Outage) int { return cmp.Compare(b.Length(until), a.Length(until)) })
	described := firstFew(lo.Map(outages, func(o Outage, _ int) phrase.Message {
		length := phrase.Duration(max(o.Length(until).Round(time.Second), time.Second))
		switch {
		case !lasting:
			return msgOutage.With(o.argument(), length)
		case m.Over():
			return msgOutageAtEnd.With(o.argument(), length)
		}
		return msgOutageLasts.With(o.argument(), phrase.Time(m.InZone(o.Since)))
	}), msgMoreOutages)
	if m.Outages.More && !lasting {
		return phrase.Join(described, msgUnlistedOutages)
	}
	return described
}

// describeShortfalls leaves the workloads with no Ready replica to describeOutages.
func (m *Maintenance) describeShortfalls() phrase.Message {
	return firstFew(lo.FilterMap(m.Left.Short, func(short Shortfall, _ int) (phrase.Message, bool) {
		return msgShortAtEnd.With(short.argument(), phrase.Number(short.Ready), phrase.Number(short.Wanted)), short.Ready > 0
	}), msgMoreShort)
}

type failureWording struct {
	steps   []TurnStep
	wording phrase.Wording
}

// failureWordings has the worst first. A wrong result is named by Unmet.
var failureWordings = []failureWording{
	{[]TurnStep{StepWork}, msgFailedWork},
	{[]TurnStep{StepRecheck}, msgFailedRecheck},
	{[]TurnStep{StepReplacement}, msgFailedReplacement},
	{[]TurnStep{StepAbility, StepRecovery}, msgFailedRecovery},
	{[]TurnStep{StepMove}, msgFailedMove},
	{[]TurnStep{StepDrain, StepVolumes, StepLoadBalancers}, msgFailedDrain},
	{[]TurnStep{StepUncordon}, msgFailedUncordon},
}

func (m *Maintenance) failedIn(steps []TurnStep) []string {
	return m.namesWhere(func(n *Node) bool {
		return slices.Contains(steps, n.FailedIn()) || slices.ContainsFunc(n.Failures, func(f PastFailure) bool { return slices.Contains(steps, f.Step) })
	})
}

func (m *Maintenance) describeFailures() (described phrase.Message) {
	for _, w := range failureWordings {
		described = phrase.Join(described, naming(w.wording, m.failedIn(w.steps)))
	}
	return described
}

// stepNames finish the words "went ahead past".
var stepNames = map[TurnStep]string{
	StepWindow: "the window", StepAlertsAfterDrain: "the alerts", StepGate: "the gate", StepGuard: "the guard's objection", StepSystem: "the check of the system",
	StepPlan: "the plan", StepCordon: "the plan", StepDrain: "the drain", StepVolumes: "attached volumes", StepWork: "the work", StepResult: "the result",
	StepAbility: "the checks before the uncordon", StepUncordon: "the uncordon", StepReplacement: "the replacement", StepRecovery: "the recovery",
	StepStaysUp: "a later failure", StepMove: "the checks before the deletion", StepLoadBalancers: "the load balancers",
	StepCheck: "the check", StepRecheck: "the check after the work",
}

// Name is for within a sentence.
func (s TurnStep) Name() string { return cmp.Or(stepNames[s], string(s)) }

func (m *Maintenance) describeWaivers() (described phrase.Message) {
	var steps []TurnStep
	nodes, people := map[TurnStep][]string{}, map[TurnStep][]string{}
	for _, n := range m.Queue() {
		for _, waiver := range n.Waivers {
			steps = append(steps, waiver.Step)
			nodes[waiver.Step], people[waiver.Step] = append(nodes[waiver.Step], n.Name), append(people[waiver.Step], cmp.Or(waiver.By, "Someone"))
		}
	}
	for _, step := range lo.Uniq(steps) {
		who := phrase.Person(strings.Join(lo.Uniq(people[step]), " and "))
		described = phrase.Join(described, msgWaived.With(who, phrase.Text(step.Name()), nodeNames(nodes[step])))
	}
	return described
}

func (m *Maintenance) counts() phrase.Message {
	var parts []phrase.Message
	add := func(wording phrase.Wording, count int) {
		if count > 0 {
			parts = append(parts, wording.With(phrase.Number(count)))
		}
	}
	done, workedOn := m.Count(Done), len(m.namesWhere((*Node).wasOnlyWorkedOn))
	if done > 0 || workedOn == 0 {
		parts = append(parts, msgCountDone.With(phrase.Number(done)))
	}
	add(msgCountWorkedOn, workedOn)
	add(lo.Ternary(m.isByPolicy(), msgCountNotDue, msgCountComplying), m.Count(Complied))
	add(msgCountDeleted, m.Count(Deleted))
	add(msgCountPassedOver, len(m.passedOver()))
	add(msgCountSkipped, m.Count(Skipped)-workedOn-len(m.passedOver()))
	return msgCounts.With(phrase.Series(parts))
}

func (m *Maintenance) describeReplacements() phrase.Message {
	var pairs []string
	for _, n := range m.Queue() {
		switch {
		case !n.Is(Done) || n.Deletion == nil:
		case n.Deletion.Replacement == "":
			pairs = append(pairs, n.Name+" with no new node")
		default:
			pairs = append(pairs, n.Name+" by "+n.Deletion.Replacement)
		}
	}
	return naming(msgReplaced, pairs)
}

// describeUnchecked is for work that could do anything or nothing. A reboot shows by itself, and so does a deletion.
func (m *Maintenance) describeUnchecked() phrase.Message {
	onlyReboots := m.AfterDrain == Reboot || m.Action == action.BuiltInReboot
	if m.Expect.IsZero() && m.Count(Done) > 0 && m.AfterDrain != None && m.AfterDrain != Replace && !onlyReboots && !m.Policy.Checks {
		return msgUnchecked
	}
	sawNewNode := slices.ContainsFunc(m.Nodes, func(n Node) bool { return !n.After.IsZero() })
	if m.AfterDrain == Replace && !m.Expect.IsZero() && m.Count(Done) > 0 && !sawNewNode {
		return msgNoNewNodeChecked
	}
	return phrase.Message{}
}
