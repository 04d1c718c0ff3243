package timeline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

// filled is a running timeline that has the entries.
func filled(t *testing.T, entries func(now time.Time) []Entry) *rig {
	r := newRig(t, storetest.Scope(t))
	labtest.Must(t, New(Config{}, r.scope, Sources{}).Backfill(t.Context(), func(yield func(Entry, *DeletedNode) bool) {
		for _, entry := range entries(r.clock.Now()) {
			var node *DeletedNode
			if entry.Kind == NodeRemoved {
				node = &DeletedNode{}
			}
			yield(entry, node)
		}
	}))
	r.start()
	return r
}

func eviction(at time.Time, node, namespace string) Entry {
	return Entry{Time: at, Kind: Evicted, Node: node, Namespace: namespace, Workload: "Deployment/web", Pod: "web", Cause: &Cause{By: byEvictionAPI}}
}

func TestWhatAQuerySelects(t *testing.T) {
	var now time.Time
	ago := func(hours time.Duration) time.Time { return now.Add(-hours * time.Hour) }
	r := filled(t, func(start time.Time) []Entry {
		now = start
		return []Entry{
			{Time: ago(25), Kind: Rebooted, Node: "expired"}, {Time: ago(23), Kind: Rebooted, Node: "a"},
			eviction(ago(20), "a", "shop"), eviction(ago(19), "b", "bank"),
			{Time: ago(18), Until: ago(3), Kind: Gap}, {Time: ago(2), Kind: NodeReady, Node: "b"},
		}
	})
	for want, q := range map[string]Query{
		"rebooted a, evicted a, evicted b, gap , nodeReady b": {},
		"rebooted a, evicted a":                               {Node: "a"},
		"rebooted a, evicted a, gap ":                         {Node: "a", WithGaps: true},
		"evicted b, nodeReady b":                              {Pool: "named in no entry", NodesInPool: sets.New("b", "c")},
		"evicted b":                                           {Namespace: "bank"},
		"evicted a, evicted b":                                {Workload: "Deployment/web"},
		"rebooted a, nodeReady b":                             {Kinds: []Kind{Rebooted, NodeReady}},
		"evicted a":                                           {Since: ago(20), Until: ago(20)},
		"gap ":                                                {Since: ago(10), Until: ago(9)},
		"rebooted a, evicted a, gap , nodeReady b":            {Namespaces: []string{"shop"}},
		"rebooted a, gap , nodeReady b":                       {Namespaces: []string{}},
		"":                                                    {Namespaces: []string{"shop"}, Namespace: "bank"},
	} {
		var got []string
		for _, e := range r.search(q) {
			got = append(got, string(e.Kind)+" "+e.Node)
		}
		_, total, err := r.replicas[0].Search(t.Context(), q, store.Page{Limit: 1})
		if strings.Join(got, ", ") != want || total != len(got) || err != nil {
			t.Errorf("%+v selects %q, and counts %d: %v", q, got, total, err)
		}
	}

	var sum Bucket
	var gaps int
	for _, b := range r.replicas[0].Strip(Query{Namespaces: []string{"shop"}}).Buckets {
		sum.Pods, sum.Nodes, sum.Others = sum.Pods+b.Pods, sum.Nodes+b.Nodes, sum.Others+b.Others
		if b.Gap {
			gaps++
		}
	}
	if sum != (Bucket{Pods: 1, Nodes: 1, Others: 1}) || gaps != 15*4+1 {
		t.Errorf("the strip has %+v, and %d buckets of the gap", sum, gaps)
	}
}

func TestACrashLoopIsFoundWhileItLasts(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.start()
	r.oomKill(0)
	r.pass(50 * time.Minute)
	before := r.replicas[0].Latest("a")
	r.oomKill(1)
	r.pass(2 * time.Second)
	labtest.Eventually(t, "its node's page would refresh", func() bool { return r.replicas[0].Latest("a") != before })
	if found := r.search(Query{Since: r.clock.Now().Add(-time.Minute)}); len(found) != 1 {
		t.Errorf("the last minute has %+v", found)
	}
}

func TestHowRowsAreFolded(t *testing.T) {
	// Each letter is an eviction on that node a minute before the last, and each dot a minute without one.
	for _, c := range []struct {
		entries string
		limit   int
		want    string
	}{
		{"aa", 9, "aa"},
		{"aaa", 9, "aaa"},
		{"ababab", 9, "aaa bbb"},
		{"abaa", 9, "aaa b"},
		{"aaa..........aaa", 9, "aaa aaa"},
		{"aaaaaaaabc", 2, "aaaaaaaa b"},
		{"abc", 2, "a b"},
	} {
		var entries []Entry
		for i, node := range c.entries {
			if node != '.' {
				entry := eviction(time.Unix(int64(-60*i), 0), string(node), "shop")
				entry.Number = int64(-i)
				entries = append(entries, entry)
			}
		}
		rows, used := fold(entries, c.limit)
		var got []string
		for _, row := range rows {
			got = append(got, strings.Repeat(row[0].Node, len(row)))
		}
		if strings.Join(got, " ") != c.want || used != len(strings.Join(got, "")) {
			t.Errorf("%s folds into %q, with %d entries", c.entries, got, used)
		}
	}
}

func manyEvictions(count int) func(time.Time) []Entry {
	return func(now time.Time) (entries []Entry) {
		entries = []Entry{{Time: now.Add(-2 * time.Hour), Kind: NodeRemoved, Node: "gone"}}
		for i := range count {
			entry := eviction(now.Add(-time.Hour), fmt.Sprint("node-", i/7%90), "shop")
			entry.Pod = store.NewID(now)
			entries = append(entries, entry)
		}
		return entries
	}
}

func TestPagesOfRowsHoldEachEntryOnce(t *testing.T) {
	s := filled(t, manyEvictions(2000)).replicas[0]
	var numbers []int64
	for q, more := (Query{}), true; more; more = q.Before != 0 {
		page, err := s.Rows(t.Context(), q, 20)
		if err != nil || len(page.Rows) > 20 {
			t.Fatalf("%d rows: %v", len(page.Rows), err)
		}
		for _, entry := range slices.Concat(page.Rows...) {
			numbers = append(numbers, entry.Number)
		}
		q.Before = page.Older
	}
	slices.Sort(numbers)
	if count := len(numbers); count != 2001 || len(slices.Compact(numbers)) != count {
		t.Errorf("the pages hold %d entries", count)
	}
}

func TestTheOldestGoPastTheSizeAndTheAge(t *testing.T) {
	r := filled(t, manyEvictions(2000))
	s := r.replicas[0]
	stored := func() (bytes int64, deletedNodes int) {
		for _, segment := range s.index() {
			bytes += int64(segment.size)
		}
		records, err := s.records.deleted.List(t.Context(), store.Range{}, 10)
		labtest.Must(t, err)
		return bytes, len(records)
	}
	whole, deletedNodes := stored()
	s.config.MaxBytes = store.Size(whole / 2)
	r.pass(time.Second)
	if bytes, left := stored(); bytes > whole/2 || bytes < whole/3 || deletedNodes != 1 || left != 0 {
		t.Errorf("of %d bytes %d are left, and %d of %d deleted nodes", whole, bytes, left, deletedNodes)
	}

	r.pass(r.config.Keep)
	if bytes, _ := stored(); bytes != 0 {
		t.Errorf("%d bytes outlast their age", bytes)
	}
	r.evict("web-0")
	r.pass(2 * time.Second)
	if got := r.String(); got != "evicted web-0 by eviction-api" {
		t.Errorf("afterwards it has %s", got)
	}
}

func TestDisruptionsAreCountedByKindAndCause(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.start()
	r.busyMinute()
	r.disrupt("web-0", "MadeUp")
	r.pass(2 * time.Second)
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.replicas[0].Metrics())
	families, err := registry.Gather()
	labtest.Must(t, err)
	var counted []string
	for _, metric := range families[0].GetMetric() {
		if count := metric.GetCounter().GetValue(); count > 0 {
			counted = append(counted, fmt.Sprint(count, " ", metric.GetLabel()[1].GetValue(), " by ", metric.GetLabel()[0].GetValue()))
		}
	}
	if got := strings.Join(counted, ", "); got != "2 oomKilled by kernel, 1 evicted by kubelet, 1 evicted by other, 1 nodeRemoved by unknown" {
		t.Error(got)
	}
}
