package query_test

import (
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/query"
)

// Any query is answered, or refused as the user's to fix, and none reaches past an embed link's nodes.
func FuzzQuery(f *testing.F) {
	s, _ := newService(f)
	f.Add("side", "a in (b,c),!d", "app=web", "-cpu", "os,label:a/b,resource:pods", "zone")
	f.Add("a=(", ",", "\xff", "label:", "resource:", "/")
	f.Fuzz(func(t *testing.T, text, labelSelector, podSelector, sort, columns, groupBy string) {
		listing, err := s.Embed(linkToInside).Nodes(query.NodeQuery{Text: text, LabelSelector: labelSelector, PodSelector: podSelector, Sort: sort, Columns: columns})
		if err == nil {
			if len(listing.Nodes) > 1 || len(listing.Nodes) == 1 && listing.Nodes[0].Name != "inside" {
				t.Errorf("it lists %v", listing.Nodes)
			}
			listing.Sheet()
			_, err = listing.GroupBy(groupBy)
		}
		if err != nil && !fault.Is(err, fault.Invalid) {
			t.Error(err)
		}
	})
}

func TestOnlyTheRowsThatAreShownAreLookedUp(t *testing.T) {
	s, drains := newService(t)
	listing, err := s.Nodes(admin, query.NodeQuery{Sort: "-name"})
	if err != nil {
		t.Fatal(err)
	}
	rows := listing.Rows(listing.Nodes[:1])
	if len(rows) != 1 || rows[0].Drain.ID != "outside" || !slices.Equal(drains.lookedUp, []string{"outside"}) {
		t.Errorf("it gives %+v, having looked up %v", rows, drains.lookedUp)
	}
}

func TestAuditEventsAreOnlyForThoseWhoMayReadTheAuditLog(t *testing.T) {
	c := clustertest.New("inside")
	// Those that repeat the audit log are the newest, and would fill the page.
	for _, reason := range []string{"NodeReady", cluster.AuditEventReason} {
		for range 50 {
			c.Put(lab.Report{Reason: reason}.OfNode("inside"))
		}
	}
	s := serviceOver(t, c.Model, &fakeDrains{})
	for role, first := range map[access.Role]string{access.Viewer: "NodeReady", access.Operator: "NodeyardAudit"} {
		events, err := s.NodeEvents(t.Context(), access.Caller{Role: role, SignedIn: true}, "inside")
		if err != nil || len(events) != 50 || events[0].Reason != first {
			t.Errorf("the role %s gets %+v, %v", role, events, err)
		}
	}
}
