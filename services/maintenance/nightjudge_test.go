package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// judge holds what the maintenance does and says against the truth of its world. It reads nothing of the record but what a person is shown.
type judge struct {
	violation string
	// history has the commands, the changes of phase and the messages, to explain a violation.
	history []string

	// patched are the machines whose work has begun. allowed is how many more may have a bad patch, because a person has said so.
	patched []*host
	allowed int
	// waived names the nodes on which a person has gone ahead.
	waived []string
	// told is set by a call for a person, and cleared by progress. The other two last as long as the pause, and the outage.
	told, toldOfPause, toldOfOutage bool
	// soloEvicted is set once a drain has evicted solo's pod, and soloSeenDown once a reconcile has come before its return.
	soloEvicted, soloSeenDown bool
}

func (n *night) note(words ...string) {
	n.history = append(n.history, n.now.Format(time.TimeOnly)+" "+strings.Join(words, " "))
}

func (n *night) violate(format string, arguments ...any) {
	if n.violation == "" {
		n.violation = fmt.Sprintf("at %s, with a patch that %s: %s", n.now.Format(time.TimeOnly), n.effect, fmt.Sprintf(format, arguments...))
	}
}

// isBad is false for a patch that has each machine replaced by one with the expected kernel, since that may be how it is meant to work.
func (n *night) isBad() bool {
	return n.effect != harmless && (n.effect != killsMachine || n.replacedWith != newKernel || n.state.Expect.IsZero())
}

func (n *night) noteCommand(order Order, hasty bool) {
	n.note(string(order.Command), order.Node)
	n.told = false
	if order.Command == Proceed {
		n.waived = append(n.waived, order.Node)
	}
	if !hasty && order.Command != Pause && order.Command != Cancel {
		n.allowed++
	}
}

func (n *night) judgePatch(h *host) {
	if !slices.Contains(n.patched, h) {
		n.patched = append(n.patched, h)
	}
	if n.isBad() && len(n.patched) > 1+n.allowed {
		n.violate("%s is machine %d to get it, and a person has allowed %d more than one", h.name, len(n.patched), n.allowed)
	}
}

func (n *night) judgeTaking(h *host) {
	n.judgeQuorum(h)
	if n.state.AlertGate && !n.troubleSince.IsZero() && n.now.Sub(n.troubleSince) > agreementLasts {
		n.violate("%s is taken, though the alert's condition has held since %s", h.name, n.troubleSince.Format(time.TimeOnly))
	}
}

// judgeQuorum counts a deleted member as out until another has joined.
func (n *night) judgeQuorum(h *host) {
	others := lo.CountBy(n.hosts, func(other *host) bool { return other != h && other.member && other.hasEtcd() })
	if h.member && others < 2 {
		n.violate("%s is taken out with %d other members of etcd up", h.name, others)
	}
}

func (n *night) judgeUncordon(h *host) {
	if (h.got == losesGPUs || h.got == breaksNetwork) && !h.deleted && !slices.Contains(n.waived, h.name) {
		n.violate("%s is uncordoned, though it is not fit for pods", h.name)
	}
}

func (n *night) judgeStep(before Maintenance, asked actions) {
	for i := range n.state.Nodes {
		node := &n.state.Nodes[i]
		if node.Phase == before.Nodes[i].Phase {
			continue
		}
		n.note(node.Name, "is", string(node.Phase))
		// A queued node that vanishes ends no wait.
		n.told = n.told && before.Nodes[i].Phase == Queued && node.Deletion != nil
		if node.Is(Done) {
			n.judgeDone(node)
		}
	}
	n.toldOfPause = n.toldOfPause && n.state.State == Paused
	n.toldOfOutage = n.toldOfOutage && n.apiDown > 0
	for _, message := range asked.messages {
		n.note(message)
		n.toldOfOutage = n.toldOfOutage || strings.HasPrefix(message, "needs a person") && n.apiDown > 0
		n.told = n.told || strings.HasPrefix(message, "needs a person")
		n.toldOfPause = n.toldOfPause || strings.HasPrefix(message, "is paused")
	}
	isWatching := n.apiDown == 0 && !n.state.Interrupted && slices.ContainsFunc(before.Nodes, func(node Node) bool { return len(node.Recovery.Expected) > 0 && node.takenOut() })
	n.soloSeenDown = n.soloSeenDown || n.soloEvicted && !n.soloDownSince.IsZero() && isWatching
	n.soloEvicted = n.soloEvicted && !n.soloDownSince.IsZero()
}

// judgeDone is for the moment at which a node becomes done without a person's word.
func (n *night) judgeDone(node *Node) {
	h := n.host(node.Name)
	switch {
	case slices.Contains(n.waived, h.name):
	case h.deleted && (node.Deletion.Replacement == "" || n.host(node.Deletion.Replacement).kernel != newKernel):
		n.violate("%s is done, though it was deleted and not replaced with the new kernel", h.name)
	case !h.deleted && h.got != harmless && h.got != breaksService:
		n.violate("%s is done, though what the patch has done to it is %q", h.name, h.got)
	}
}

func (n *night) judgeRest() {
	if wait := n.state.WaitingFor(); n.state.State == Running && (wait.Code == "" || wait.Message.IsZero()) {
		n.violate("it runs, and doesn't say what it waits for: %s", n.state.Status())
	}
}

func (n *night) judgeMorning() {
	switch wait := n.state.WaitingFor(); {
	case n.calm && (n.state.State != Succeeded || n.state.Count(Done) != len(n.state.Nodes)):
		n.violate("a calm night has come to this: %s", n.state.Status())
	case n.state.Over():
		n.judgeHeadline(n.state.Headline().String())
	case n.state.State == Paused:
		if !n.toldOfPause && n.state.PausedBy == "" {
			n.violate("nobody was told of the pause: %s", n.state.Status())
		}
	case wait.IsForSchedule() && wait.Until.After(n.now), n.apiDown > 0 && !n.state.schedule().isOpen(n.now) && len(n.state.TakenOut()) == 0 && n.state.CancelledBy == "":
	case !n.told && !n.toldOfOutage:
		n.violate("it has long been still, and nobody was told: %s", n.state.Status())
	}
}

func (n *night) judgeHeadline(headline string) {
	m := &n.state.Maintenance
	for i := range m.Nodes {
		node, h := &m.Nodes[i], n.host(m.Nodes[i].Name)
		isReplaced := node.Is(Done) && node.Deletion != nil
		isWhole := h.kernel == newKernel && !h.deleted && !h.held && !h.down && (h.got == harmless || h.got == breaksService)
		if !isWhole && !isReplaced && !strings.Contains(m.Problems().String(), h.name) {
			n.violate("the headline doesn't name %s, which is %+v: %s", h.name, *h, headline)
		}
		if h.got == failsMidway && slices.Contains(n.waived, h.name) && !strings.Contains(headline, "The work failed on") {
			n.violate("the headline doesn't say that the script failed on %s: %s", h.name, headline)
		}
		if h.tainted && !h.deleted {
			n.violate("%s keeps its taint", h.name)
		}
	}
	if done := m.Count(Done); done > 0 && !strings.Contains(headline, fmt.Sprint(" ", done, " node")) && !strings.HasPrefix(headline, fmt.Sprint(done, " node")) {
		n.violate("%d nodes are done: %s", done, headline)
	}
	n.judgeOutages(headline)
}

func (n *night) judgeOutages(headline string) {
	truth := n.soloDownFor
	if !n.soloDownSince.IsZero() {
		truth += n.now.Sub(n.soloDownSince)
	}
	outage, named := lo.Find(n.state.Outages.List, func(o Outage) bool { return o.Workload == "ReplicaSet/solo" })
	switch {
	case n.soloSeenDown && !strings.Contains(headline, "solo"):
		n.violate("solo had no Ready replica for %s: %s", truth, headline)
	case named && (truth == 0 || outage.Length(n.state.Ended) > truth+watchedWithin*time.Duration(len(n.drains))):
		n.violate("solo had no Ready replica for only %s: %s", truth, headline)
	}
}
