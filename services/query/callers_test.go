package query_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/query"
)

func errOf[T any](_ T, err error) error { return err }

func errOfPage[T any](_ []T, _ int, err error) error { return err }

func TestEveryQueryTakesACaller(t *testing.T) {
	for method := range reflect.TypeFor[*query.Service]().Methods() {
		arguments := slices.Collect(method.Type.Ins())
		if !slices.Contains(arguments, reflect.TypeFor[access.Caller]()) && !slices.Contains(arguments, reflect.TypeFor[embeds.Spec]()) {
			t.Errorf("%s takes no caller", method.Name)
		}
	}
}

func TestAnEmbedLinkReadsOnlyItsOwnNodes(t *testing.T) {
	s, _ := newService(t)
	for _, c := range []struct {
		spec embeds.Spec
		want []string
	}{
		{embeds.Spec{}, []string{"inside", "outside"}},
		{linkToInside, []string{"inside"}},
		{embeds.Spec{Node: "outside"}, []string{"outside"}},
		{embeds.Spec{Node: "outside", LabelSelector: linkToInside.LabelSelector}, []string{}},
		{embeds.Spec{Node: "gone"}, []string{}},
		{embeds.Spec{LabelSelector: "pool in ("}, []string{}},
	} {
		reader := s.Embed(c.spec)
		listing, err := reader.Nodes(query.NodeQuery{})
		labtest.Must(t, err)
		drains, total, err := reader.Drains(t.Context(), query.Page{Limit: 10})
		labtest.Must(t, err)
		listed := lo.Map(listing.Nodes, func(node *cluster.Node, _ int) string { return node.Name })
		drained := lo.Map(drains, func(d *drain.Summary, _ int) string { return d.Node })
		if diff := cmp.Diff([][]string{c.want, c.want}, [][]string{listed, drained}); diff != "" {
			t.Errorf("%+v has other nodes or drains:\n%s", c.spec, diff)
		}
		for _, count := range []int{total, listing.Summary.InScope, listing.Summary.Totals.Nodes} {
			if count != len(c.want) {
				t.Errorf("%+v counts %d nodes or drains", c.spec, count)
			}
		}
		if _, err := reader.Node(); c.spec.Node != "" && fault.Is(err, fault.NotFound) != (len(c.want) == 0) {
			t.Errorf("the node of %+v gives %v", c.spec, err)
		}
	}
}

func TestSomeAnswersNeedAPermission(t *testing.T) {
	s, _ := newService(t)
	viewer := access.Caller{Name: "vera", Role: access.Viewer, SignedIn: true}
	for name, err := range map[string]error{
		"PreviewEviction": errOf(s.PreviewEviction(viewer, "inside", drain.Eviction{})),
		"Onboarding":      errOf(s.Onboarding(t.Context(), viewer, "inside")),
		"AuditEntries":    errOfPage(s.AuditEntries(t.Context(), viewer, query.AuditQuery{}, query.Page{})),
		"EmbedLinks":      errOf(s.EmbedLinks(viewer)),
		"EmbedLink":       errOf(s.EmbedLink(viewer, embeds.Link{})),
	} {
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
