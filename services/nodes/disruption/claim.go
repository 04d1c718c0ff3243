package disruption

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Claim is a drain's hold on a node. Its expiry time is renewed while the drain runs.
// It lives on the Node, so it also keeps off a Nodeyard that has another store.
type Claim struct {
	Node    string
	NodeUID types.UID
	// Hold is what is written to the node, apart from the expiry. The hold has the drain's ID.
	Hold  cluster.Hold
	Known KnownDrains
}

// KnownDrains reports whether this Nodeyard's store has a drain, and whether that is running.
type KnownDrains func(id string) (known, running bool)

// Place returns the node's holds with the claim added. If it is there already, it is renewed.
func (c Claim) Place(node *cluster.NodeState, now, until time.Time) ([]cluster.Hold, error) {
	if node.UID != c.NodeUID || c.index(node) >= 0 {
		return c.Renew(node, now, until)
	}
	if err := CheckUnclaimed(node, c.Hold.ID, c.Known, now); err != nil {
		return nil, err
	}
	var holds []cluster.Hold
	for _, hold := range node.Holds {
		// A retry takes the place of the same person's earlier drain, or the list would only grow.
		if hold.Kind != c.Hold.Kind || hold.By != c.Hold.By || hold.Holder != c.Hold.Holder {
			hold.ClaimedUntil = time.Time{}
			holds = append(holds, hold)
		}
	}
	own := c.Hold
	own.ClaimedUntil = until
	return append(holds, own), nil
}

// Renew returns the node's holds with a new expiry for the claim. A zero one ends the claim and keeps the hold.
func (c Claim) Renew(node *cluster.NodeState, now, until time.Time) ([]cluster.Hold, error) {
	if err := c.CheckHeld(node, now); err != nil {
		return nil, err
	}
	holds := slices.Clone(node.Holds)
	holds[c.index(node)].ClaimedUntil = until
	return holds, nil
}

func (c Claim) index(node *cluster.NodeState) int {
	return slices.IndexFunc(node.Holds, func(h cluster.Hold) bool { return h.ID == c.Hold.ID })
}

// IsOn reports whether this is the same node, cordoned without a break since the claim was placed.
func (c Claim) IsOn(node *cluster.NodeState) bool { return node.UID == c.NodeUID && c.index(node) >= 0 }

// CheckHeld says why a drain may not go on: the claim is not on the node, or another Nodeyard's is.
func (c Claim) CheckHeld(node *cluster.NodeState, now time.Time) error {
	if node.UID != c.NodeUID {
		return fault.New(fault.Conflict, "node-replaced", "%s was deleted and has registered again as a new node. Start a new drain for it.", c.Node)
	}
	if err := CheckUnclaimed(node, c.Hold.ID, c.Known, now); err != nil {
		return err
	}
	switch {
	case c.IsOn(node):
		return nil
	case node.Cordoned():
		return fault.New(fault.Conflict, "uncordoned", "%s was uncordoned during the drain, or another drain took over, so evictions stopped. It is now cordoned by %s.",
			c.Node, node.Holds[0].By)
	}
	return fault.New(fault.Conflict, "uncordoned", "Someone uncordoned %s during the drain, so evictions stopped. New pods can land on it.", c.Node)
}

// CheckUnclaimed fails if another drain has a claim on the node. ownID is empty for a drain that has not started.
func CheckUnclaimed(node *cluster.NodeState, ownID string, drains KnownDrains, now time.Time) error {
	for _, hold := range node.Holds {
		if hold.ID == ownID || now.After(hold.ClaimedUntil) {
			continue
		}
		known, running := drains(hold.ID)
		if !known {
			return fault.New(fault.Conflict, "drain-running",
				"%s is being drained by %s from another Nodeyard (drain %s). If that one has stopped, its claim lapses at %s.",
				node.Name, hold.By, hold.ID, phrase.FormatSecond(hold.ClaimedUntil))
		}
		// A drain that has started has the lock, so an earlier one of this store has ended.
		if running && ownID == "" {
			return ErrDrainRunning(node.Name)
		}
	}
	return nil
}
