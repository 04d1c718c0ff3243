package query_test

import (
	"cmp"
	"io"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

func errOf[T any](_ T, err error) error { return err }

func errOfPage[T any](_ []T, _ int, err error) error { return err }

func TestEveryQueryTakesACaller(t *testing.T) {
	for method := range reflect.TypeFor[*query.Service]().Methods() {
		if !slices.Contains(slices.Collect(method.Type.Ins()), reflect.TypeFor[access.Caller]()) {
			t.Errorf("%s takes no caller", method.Name)
		}
	}
}

func TestWhatIsOutsideTheScopeIsNotFound(t *testing.T) {
	s, _ := newService(t)
	ctx := t.Context()
	for name, read := range map[string]func(caller access.Caller, node string) error{
		"Row":           func(c access.Caller, node string) error { return errOf(s.Row(c, node)) },
		"Node":          func(c access.Caller, node string) error { return errOf(s.Node(c, node)) },
		"NodeEvents":    func(c access.Caller, node string) error { return errOf(s.NodeEvents(ctx, c, node)) },
		"NodeHistory":   func(c access.Caller, node string) error { return errOf(s.NodeHistory(ctx, c, node, "")) },
		"PreviewTaints": func(c access.Caller, node string) error { return errOf(s.PreviewTaints(c, node, []corev1.Taint{})) },
		"Drain":         func(c access.Caller, id string) error { return errOf(s.Drain(ctx, c, id)) },
		"DrainReport":   func(c access.Caller, id string) error { return errOf(s.DrainReport(ctx, c, id, 1)) },
		"DrainEvents":   func(c access.Caller, id string) error { return errOf(s.DrainEvents(ctx, c, id, 0)) },
	} {
		if err := cmp.Or(read(limited, "inside"), read(admin, "outside")); err != nil {
			t.Errorf("%s within the scope gives %v", name, err)
		}
		if err := read(limited, "outside"); !fault.Is(err, fault.NotFound) {
			t.Errorf("%s outside the scope gives %v", name, err)
		}
	}
}

func TestListsHoldOnlyWhatIsInTheScope(t *testing.T) {
	s, _ := newService(t)
	listing, err := s.Nodes(limited, query.NodeQuery{})
	if err != nil || len(listing.Nodes) != 1 || listing.Summary.InScope != 1 || listing.Summary.Totals.Nodes != 1 {
		t.Errorf("Nodes gives %+v, %v", listing, err)
	}
	if drains, total, err := s.Drains(t.Context(), limited, query.DrainQuery{}, query.Page{Limit: 10}); err != nil || total != 1 || len(drains) != 1 || drains[0].Node != "inside" {
		t.Errorf("Drains gives %+v", drains)
	}
	if running := s.RunningDrain(limited, "outside"); running != nil {
		t.Errorf("RunningDrain gives %+v", running)
	}
	victims, err := s.PreviewBulk(limited, nodes.Bulk{Nodes: []string{"inside", "outside"}, Action: nodes.Cordoning})
	if err != nil || len(victims) != 1 || victims[0].Node != "inside" {
		t.Errorf("PreviewBulk gives %+v, %v", victims, err)
	}
}

func TestAnswersAboutTheWholeClusterAreRefusedToALimitedScope(t *testing.T) {
	s, _ := newService(t)
	ctx := t.Context()
	for name, err := range map[string]error{
		"Plan":               errOf(s.Plan(ctx, limited, []string{"inside"}, rules.Options{})),
		"Capacity":           errOf(s.Capacity(ctx, limited, query.CapacityQuery{})),
		"Workloads":          errOf(s.Workloads(ctx, limited, query.WorkloadQuery{Text: "web"})),
		"Timeline":           errOf(s.Timeline(ctx, limited, query.TimelineQuery{})),
		"TimelineEntries":    errOfPage(s.TimelineEntries(ctx, limited, query.TimelineQuery{}, query.Page{})),
		"Maintenances":       errOfPage(s.Maintenances(ctx, limited, query.Page{})),
		"MaintenanceReport":  errOf(s.MaintenanceReport(ctx, limited, "id")),
		"PreviewMaintenance": errOf(s.PreviewMaintenance(ctx, limited, maintenance.Request{})),
		"HostReport":         errOf(s.HostReport(ctx, limited, "inside")),
		"Endpoints":          errOf(s.Endpoints(limited, hosts.Query{})),
		"OnboardingUpdates":  errOf(s.OnboardingUpdates(ctx, limited, "inside")),
		"AuditEntries":       errOfPage(s.AuditEntries(ctx, limited, query.AuditQuery{}, query.Page{})),
		"EmbedLinks":         errOf(s.EmbedLinks(limited)),
		"Backup":             s.Backup(ctx, limited, io.Discard),
	} {
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s gives %v", name, err)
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
