package query_test

import (
	"context"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
	"github.com/nodeyard/nodeyard/services/timeline"
)

var (
	admin = access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}
	// linkToInside selects one of the two nodes of newService.
	linkToInside = embeds.Spec{LabelSelector: corev1.LabelHostname + "=inside"}
)

// newService has the nodes inside and outside, each with a running drain whose ID is its name.
func newService(t testing.TB) (*query.Service, *fakeDrains) {
	t.Helper()
	model := cluster.NewModel()
	drains := &fakeDrains{}
	for _, name := range []string{"inside", "outside"} {
		node := lab.Machine{Name: name}.Node()
		node.UID = types.UID(name)
		model.Put(node)
		drains.summaries = append(drains.summaries, &drain.Summary{ID: name, Node: name, State: drain.Running})
	}
	return serviceOver(t, model, drains), drains
}

func serviceOver(t testing.TB, model *cluster.Model, drains *fakeDrains) *query.Service {
	t.Helper()
	monitor, err := usage.NewMonitor(&cluster.Connection{Config: &rest.Config{}}, model)
	if err != nil {
		t.Fatal(err)
	}
	return query.New(query.Sources{
		Model: model, Usage: monitor, Averages: &usage.Averages{}, Disks: usage.NewDiskMonitor(nil, model, false), History: usage.NewRecorder(model, monitor, nil),
		Drainable: cache.NewCache(model), Nodes: fakeNodes{}, Drains: drains,
		Timeline: timeline.New(timeline.Config{Clock: clock.RealClock{}}, storetest.Scope(t), timeline.Sources{Model: model}),
		Guard: func() disruption.Guard {
			return disruption.Guard{Model: model, Draining: func(string) bool { return false }}
		},
	})
}

type fakeDrains struct {
	query.DrainReader
	summaries []*drain.Summary
	lookedUp  []string
}

func (f *fakeDrains) Headings(keep func(store.Heading) bool) (kept []store.Heading) {
	for _, d := range f.summaries {
		if heading := (store.Heading{ID: d.ID, Subject: d.Node, State: string(d.State)}); keep(heading) {
			kept = append(kept, heading)
		}
	}
	return kept
}

func (f *fakeDrains) Summaries(_ context.Context, ids []string) ([]*drain.Summary, error) {
	return lo.Filter(f.summaries, func(d *drain.Summary, _ int) bool { return slices.Contains(ids, d.ID) }), nil
}

func (*fakeDrains) CheckFree(*cluster.Node) error { return nil }

func (f *fakeDrains) RunningOn(node string) *drain.Summary {
	f.lookedUp = append(f.lookedUp, node)
	return f.summaries[slices.IndexFunc(f.summaries, func(d *drain.Summary) bool { return d.Node == node })]
}

func (*fakeDrains) Get(_ context.Context, id string) (*drain.Drain, error) {
	return &drain.Drain{ID: id, Node: id}, nil
}

func (*fakeDrains) Events(context.Context, string, int64) ([]drain.Event, error) { return nil, nil }

func (*fakeDrains) CheckExists(context.Context, string) error { return nil }

type fakeNodes struct{ query.NodeReader }

// PodDeletions has one pod on each node.
func (fakeNodes) PodDeletions(names []string, _ nodes.Edit) ([]nodes.PodDeletion, error) {
	victims := make([]nodes.PodDeletion, len(names))
	for i, name := range names {
		victims[i].Pod = &cluster.Pod{PodMeta: &cluster.PodMeta{}, Node: name}
	}
	return victims, nil
}
