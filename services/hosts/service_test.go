package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/store/controller"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

var admin = access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}

// fixture is the service over an embedded store, and a model that is filled by hand.
type fixture struct {
	*Service
	t       *testing.T
	cluster *clustertest.Cluster
	clock   *clocktesting.FakeClock
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, cluster: clustertest.New(), clock: clocktesting.NewFakeClock(time.Now())}
	scope := storetest.Scope(t)
	log := audit.New(audit.Config{Keep: time.Hour, Clock: f.clock}, scope)
	var err error
	f.Service, err = New(t.Context(), Config{Timeout: time.Minute, Clock: f.clock}, Deps{
		Store: scope, Model: f.cluster.Model, Nodes: nodes.New(nil, f.cluster.Model, operation.Executor{}, nil), Operations: operation.Executor{Audit: log},
	})
	labtest.Must(t, err)
	labtest.Background(t, f.Run, log.Run)
	return f
}

func (f *fixture) importing(csv string, dryRun bool) (string, error) {
	result, err := f.Import(f.t.Context(), admin, ImportRequest{Content: []byte("name,ip\n" + csv), DryRun: dryRun})
	var effects []string
	for _, host := range result.Hosts {
		effects = append(effects, host.Name+":"+string(host.Effect))
	}
	return strings.Join(effects, " "), err
}

func (f *fixture) add(csv string) {
	_, err := f.importing(csv, false)
	labtest.Must(f.t, err)
}

func (f *fixture) get(name string) View {
	v, err := f.Get(name)
	labtest.Must(f.t, err)
	return v
}

func TestAnImportChangesAllOfItsHostsOrNone(t *testing.T) {
	f := newFixture(t)
	f.add("a,192.0.2.1\nb,192.0.2.2")
	for _, step := range []struct {
		csv          string
		dryRun       bool
		want, stored string
	}{
		{"a,192.0.2.1\nc,192.0.2.3", true, "a:unchanged c:created", "a=192.0.2.1 b=192.0.2.2"},
		{"c,192.0.2.3\nd,192.0.2.2", false, "already belongs to host b", "a=192.0.2.1 b=192.0.2.2"},
		{"c,192.0.2.3\nc,192.0.2.4", false, "The name c is on line 2 too.", "a=192.0.2.1 b=192.0.2.2"},
		{"a,192.0.2.2\nb,192.0.2.1\nc,", false, "a:updated b:updated c:created", "a=192.0.2.2 b=192.0.2.1 c="},
	} {
		got, err := f.importing(step.csv, step.dryRun)
		if err != nil {
			got = err.Error()
		}
		var stored []string
		for _, h := range f.snapshot().hosts {
			stored = append(stored, h.Name+"="+h.InternalIP)
		}
		if !strings.Contains(got, step.want) || strings.Join(stored, " ") != step.stored {
			t.Errorf("%q gives %q, and leaves %v", step.csv, got, stored)
		}
	}
}

func TestAnEditOfAnOlderVersionIsRefused(t *testing.T) {
	f := newFixture(t)
	f.add("a,")
	read := f.get("a").Version
	labtest.Must(t, f.Update(t.Context(), admin, "a", Patch{SomeLabels: nodes.LabelPatch{"rack": new("r1")}, Version: &read}))
	err := f.Update(t.Context(), admin, "a", Patch{SomeLabels: nodes.LabelPatch{"rack": new("r2")}, Version: &read})
	if !fault.Is(err, fault.Conflict) || f.get("a").Labels["rack"] != "r1" {
		t.Errorf("got %v, and the labels %v", err, f.get("a").Labels)
	}
}

func TestAHostFindsItsNodeByNameAndElseByAddress(t *testing.T) {
	f := newFixture(t)
	f.add("a,192.0.2.1")
	at := func(address string) func(*corev1.Node) {
		return func(node *corev1.Node) {
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		}
	}
	for i, step := range []struct {
		happens func()
		want    string
	}{
		{func() { f.cluster.SetNode("x", at("192.0.2.9")) }, ""},
		{func() { f.cluster.SetNode("x", at("192.0.2.1")) }, "x"},
		{func() { f.cluster.SetNode("y", at("192.0.2.1")) }, ""},
		{func() { f.cluster.DeleteNode("x") }, "y"},
		{func() { f.cluster.SetNode("a") }, "a"},
	} {
		step.happens()
		got := ""
		if node := f.get("a").Node; node != nil {
			got = node.Name
		}
		if got != step.want {
			t.Errorf("after step %d its Node is %q, want %q", i+1, got, step.want)
		}
	}
}

func TestOnlyTheLatestTokenAuthenticatesAnAgent(t *testing.T) {
	f := newFixture(t)
	f.add("a,")
	replaced, err := f.IssueToken(t.Context(), admin, "a", "")
	labtest.Must(t, err)
	latest, err := f.IssueToken(t.Context(), admin, "a", "")
	labtest.Must(t, err)
	for token, want := range map[string]bool{latest: true, replaced: false, "a:": false, "": false} {
		if _, err := f.Authenticate(token); (err == nil) != want {
			t.Errorf("%q gives %v", token, err)
		}
	}
}

func TestASilentHostIsLostOnlyAfterTheServerHasListenedForATimeout(t *testing.T) {
	f := newFixture(t)
	f.add("silent,\nstopped,\nalive,")
	for name, beat := range map[string]heartbeat.Beat{"silent": {}, "stopped": {Stopping: true}, "alive": {}} {
		labtest.Must(t, f.RecordHeartbeat(t.Context(), f.get(name).Host, beat))
	}
	revision, err := f.store.Commit(t.Context(), f.leases.Revoke(f.get("silent").ID), f.leases.Revoke(f.get("stopped").ID))
	labtest.Must(t, err)
	labtest.Eventually(t, fmt.Sprint("revision ", revision, " shows"), func() bool { return !f.leases.Alive(f.get("silent").ID) })

	silence := f.SilenceController()
	if early := silence.Keys(); len(early) > 0 {
		t.Errorf("%v are taken for lost at once", early)
	}
	f.clock.Step(time.Minute + time.Second)
	if lost := silence.Keys(); !slices.Equal(lost, []string{"silent"}) {
		t.Errorf("%v are taken for lost", lost)
	}
	labtest.Background(t, func(ctx context.Context) { controller.Run(ctx, f.clock, controller.Unelected, silence) })
	labtest.Eventually(t, "the host is unknown", func() bool { return f.get("silent").Status() == Unknown })

	labtest.Must(t, f.RecordHeartbeat(t.Context(), f.get("silent").Host, heartbeat.Beat{}))
	if status := f.get("silent").Status(); status != Running {
		t.Errorf("after a heartbeat it is %s", status)
	}
}
