package disruption_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

func known(id string) (known, running bool) { return id != "foreign", id == "running" }

func nodeWith(edits ...func(*corev1.Node)) *cluster.NodeState {
	model := clustertest.New()
	model.SetNode("a", edits...)
	return model.Node("a").NodeState
}

func TestWhatPlacingAClaimDoesToTheHolds(t *testing.T) {
	live, lapsed := now.Add(time.Second), now.Add(-time.Second)
	drainOf := func(by, id string, until time.Time) cluster.Hold {
		return cluster.Hold{Kind: cluster.ByDrain, By: by, ID: id, ClaimedUntil: until}
	}
	for want, holds := range map[string][]cluster.Hold{
		"ana/own*":              nil,
		"ana/ ana/own*":         {{Kind: cluster.ByPerson, By: "ana"}},
		"omar/ended ana/own*":   {drainOf("ana", "earlier", lapsed), drainOf("omar", "ended", live)},
		"omar/foreign ana/own*": {drainOf("omar", "foreign", lapsed)},
		"ana/own* omar/":        {drainOf("ana", "own", lapsed), {Kind: cluster.ByPerson, By: "omar"}},
		"drain-running":         {drainOf("omar", "foreign", live)},
	} {
		node := nodeWith(clustertest.Holds(holds...))
		claim := disruption.Claim{Node: "a", NodeUID: node.UID, Hold: drainOf("ana", "own", time.Time{}), Known: known}
		placed, err := claim.Place(node, now, live)
		got := codeOf(err)
		for _, hold := range placed {
			got += " " + hold.By + "/" + hold.ID
			if !hold.ClaimedUntil.IsZero() {
				got += "*"
			}
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANewDrainIsKeptOffANodeWithALiveClaim(t *testing.T) {
	for id, want := range map[string]string{"running": "already running", "foreign": "from another Nodeyard", "ended": "<nil>"} {
		node := nodeWith(clustertest.Holds(cluster.Hold{Kind: cluster.ByDrain, ID: id, ClaimedUntil: now}))
		if got := fmt.Sprint(disruption.CheckUnclaimed(node, "", known, now)); !strings.Contains(got, want) {
			t.Errorf("the claim of drain %s gives %s", id, got)
		}
	}
}

func TestOnlyTheMarksOfAnUnknownMaintenanceAreForeign(t *testing.T) {
	heldBy := func(holder cluster.Holder) func(*corev1.Node) {
		return clustertest.Holds(cluster.Hold{Kind: holder.Kind, Holder: holder, ID: "its-drain"})
	}
	for name, c := range map[string]struct {
		mark func(*corev1.Node)
		want string
	}{
		"our taint":       {clustertest.Taints(disruption.MaintenanceTaint(rolling.ID)), ""},
		"another's taint": {clustertest.Taints(disruption.MaintenanceTaint(another.ID)), "node-reserved"},
		"our hold":        {heldBy(rolling), ""},
		"another's hold":  {heldBy(another), "node-reserved"},
		"a person's hold": {clustertest.Cordoned, ""},
	} {
		if got := codeOf(disruption.CheckNoForeignMaintenance(nodeWith(c.mark), func(id string) bool { return id == rolling.ID })); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
