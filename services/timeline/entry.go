// Package timeline records what happens to nodes and their pods, and who did it.
//
// Every replica observes the cluster's changes, and keeps the last minute of them. One replica writes them, and leaves out
// what the store already has. A failover therefore neither loses nor doubles an entry.
package timeline

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Kind says what has happened.
type Kind string

// The kinds of entry.
const (
	NodeAdded     Kind = "nodeAdded"
	NodeRemoved   Kind = "nodeRemoved"
	NodeReady     Kind = "nodeReady"
	NodeNotReady  Kind = "nodeNotReady"
	Rebooted      Kind = "rebooted"
	Upgraded      Kind = "upgraded"
	Cordoned      Kind = "cordoned"
	Uncordoned    Kind = "uncordoned"
	Tainted       Kind = "tainted"
	Untainted     Kind = "untainted"
	Pressure      Kind = "pressure"
	PressureEnded Kind = "pressureEnded"

	Evicted   Kind = "evicted"
	Preempted Kind = "preempted"
	ShutDown  Kind = "shutDown"
	Deleted   Kind = "deleted"
	OOMKilled Kind = "oomKilled"

	DrainStarted       Kind = "drainStarted"
	DrainEnded         Kind = "drainEnded"
	MaintenanceStarted Kind = "maintenanceStarted"
	MaintenanceEnded   Kind = "maintenanceEnded"

	Gap Kind = "gap"
)

// Kinds lists every kind of entry.
var Kinds = []Kind{
	NodeAdded, NodeRemoved, NodeReady, NodeNotReady, Rebooted, Upgraded, Cordoned, Uncordoned, Tainted, Untainted, Pressure, PressureEnded,
	Evicted, Preempted, ShutDown, Deleted, OOMKilled, DrainStarted, DrainEnded, MaintenanceStarted, MaintenanceEnded, Gap,
}

// The kinds that are disruptions.
var (
	PodDisruptions  = []Kind{Evicted, Preempted, ShutDown, Deleted, OOMKilled}
	NodeDisruptions = []Kind{NodeRemoved, NodeNotReady, Rebooted, Pressure}
)

// JoinKinds writes a list of kinds.
func JoinKinds(kinds []Kind, separator string) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return strings.Join(names, separator)
}

// DisruptsPod reports whether the kind is about a pod.
func (k Kind) DisruptsPod() bool { return slices.Contains(PodDisruptions, k) }

// DisruptsNode reports whether a node stopped serving its pods as it should.
func (k Kind) DisruptsNode() bool { return slices.Contains(NodeDisruptions, k) }

// Entry is one thing that has happened.
type Entry struct {
	// Number is its place in the timeline. A later entry has a higher one.
	Number int64     `json:"-"`
	Time   time.Time `json:"time"`
	Kind   Kind      `json:"kind"`
	Node   string    `json:"node,omitempty"`
	// Pool was the node's at the time. Format 2 did not store it.
	Pool string `json:"pool,omitempty"`

	Namespace string `json:"namespace,omitempty"`
	// Workload is Kind/name, and Pod/name for a bare pod.
	Workload string `json:"workload,omitempty"`
	Pod      string `json:"pod,omitempty"`

	// What is the sentence that follows the name of the pod, or else of the node. With neither it stands alone.
	What phrase.Message `json:"what"`
	// Cause is nil if there is no evidence.
	Cause       *Cause `json:"cause,omitempty"`
	Drain       string `json:"drain,omitempty"`
	Maintenance string `json:"maintenance,omitempty"`

	// Preemptor is the pod for which this one was preempted, as namespace/name, if that was seen.
	Preemptor string `json:"preemptor,omitempty"`

	// Repeats counts the further OOM kills of the container. Until is the time of the last, or the end of a gap.
	Repeats int       `json:"repeats,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	// AfterGap is set if it was not seen as it happened.
	AfterGap bool `json:"afterGap,omitempty"`

	// Identity is the same on every replica that observes it. Run is the container's run that was last killed for lack of memory.
	Identity Identity `json:"identity,omitempty"`
	Run      int32    `json:"run,omitempty"`
}

// Cause names a program, and says what shows that it was that one.
type Cause struct {
	By       string         `json:"by"`
	Evidence phrase.Message `json:"evidence"`
	// Quote is that program's own text, which can name any tenant's pods.
	Quote string `json:"quote,omitempty"`
	// QuotesOwnNamespace is set if Quote is from an Event in the pod's namespace, and so is that tenant's own.
	QuotesOwnNamespace bool `json:"quotesOwnNamespace,omitempty"`
	// Actor is who asked for it, by the audit log.
	Actor string `json:"actor,omitempty"`
}

// Explanation is the evidence, with the actor and the quote.
func (c *Cause) Explanation() string {
	text := c.Evidence.String()
	if c.Actor != "" {
		text += " It was asked for by " + c.Actor + "."
	}
	if c.Quote != "" {
		text += " It says: “" + c.Quote + "”"
	}
	return text
}

// Message is the entry in whole sentences.
func (e Entry) Message() string {
	switch {
	case e.Pod != "":
		return "Pod " + e.Namespace + "/" + e.Pod + " " + e.Predicate()
	case e.Node != "":
		return e.Node + " " + e.Predicate()
	}
	return e.Predicate()
}

// Predicate is Message without the name of the pod or the node.
func (e Entry) Predicate() string {
	text := e.What.String()
	switch {
	case e.Kind == Gap:
		text += " That lasted until " + phrase.FormatSecond(e.Until) + "."
	case e.Preemptor != "":
		text += " Its place went to " + e.Preemptor + "."
	case e.Repeats > 0:
		text += fmt.Sprintf(" That happened %d times, last at %s.", e.Repeats+1, phrase.FormatSecond(e.Until))
	}
	if e.AfterGap {
		text += " This was found after a gap."
	}
	return text
}

// Narrow drops the quotes that can name other tenants. The kubelet's speak of the entry's own pod.
func (e Entry) Narrow(sees func(namespace string) bool) Entry {
	if namespace, _, _ := strings.Cut(e.Preemptor, "/"); !sees(namespace) {
		e.Preemptor = ""
	}
	if e.Cause != nil && e.Cause.By != byKubelet && !e.Cause.QuotesOwnNamespace {
		cause := *e.Cause
		cause.Quote, cause.Actor = "", ""
		e.Cause = &cause
	}
	return e
}

// WithoutActor is for a caller who may not read the audit log.
func (e Entry) WithoutActor() Entry {
	if e.Cause != nil {
		cause := *e.Cause
		cause.Actor = ""
		e.Cause = &cause
	}
	return e
}

// WithoutPeople doesn't say who asked, or why.
func (e Entry) WithoutPeople() Entry {
	if e.Cause == nil {
		return e
	}
	cause := Cause{By: e.Cause.By, Evidence: e.Cause.Evidence.WithoutPeople(), Quote: e.Cause.Quote, QuotesOwnNamespace: e.Cause.QuotesOwnNamespace}
	// Nothing says whom the text of an older entry names.
	if cause.By == byNodeyard && cause.Evidence.IsStoredText() {
		cause.Evidence = phrase.Message{}
	}
	e.Cause = &cause
	return e
}

// Identity is a hash of what makes an observation the same as another.
type Identity uint64

func identify(parts ...string) Identity {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(strings.Join(parts, "/"))) // A hash takes any bytes.
	return Identity(hash.Sum64())
}
