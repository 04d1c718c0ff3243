package scheduling

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func TestTheLabelIndexesMissNoMatch(t *testing.T) {
	var all []*cluster.Pod
	for _, set := range []labels.Set{{"app": "web", "tier": "a"}, {"app": "db"}, {}, {"app": ""}, {"app": "web"}, {"tier": "a"}, {"app": "webs"}} {
		all = append(all, &cluster.Pod{PodMeta: &cluster.PodMeta{Labels: cluster.NewLabels(set)}})
	}
	pods := newNamespacePods(all)
	var selectors selectorIndex[string]
	parsed := map[string]labels.Selector{}
	for text, want := range map[string]int{
		"app=web": 2, "app in (db)": 1, "app=": 1, "app=none": 0, "app=db,tier=a": 1, "app notin (web),tier=a": 2,
		"app in (web,db)": 7, "app": 7, "!app": 7, "app notin (web)": 7, "": 7,
	} {
		declared, err := metav1.ParseToLabelSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed[text] = selectorOf(declared)
		selectors.add(requiredLabels(declared), text)
		got := pods.candidates(requiredLabels(declared))
		missed := slices.ContainsFunc(pods.groups, func(g *podGroup) bool { return parsed[text].Matches(g.meta.Labels) && !slices.Contains(got, g) })
		if len(got) != want || missed {
			t.Errorf("%q has %d candidates, want %d; a match is missed: %t", text, len(got), want, missed)
		}
	}
	for _, pod := range all {
		for text, selector := range parsed {
			if selector.Matches(pod.Labels) && !slices.Contains(selectors.candidates(pod.Labels), text) {
				t.Errorf("%q is no candidate for %v", text, pod.Labels.Set())
			}
		}
	}
}

func TestAmongManyGroupsNoRelatedOneIsMissed(t *testing.T) {
	related, leftOut := 0, 0
	for seed := range uint64(20) {
		f := randomCluster(rand.New(rand.NewPCG(seed, 0)))
		for i := range manyGroups {
			f.run(app(fmt.Sprint("filler", i), "1m"), "a")
		}
		snapshot := NewSnapshot(f.Model)
		simulation := snapshot.NewHeadroom(anyPod, false).newRemoval(snapshot.Nodes()).simulation
		for _, group := range simulation.groups {
			own := simulation.newFilter(group, pessimistic)
			found := map[*replicaGroup]bool{}
			for _, other := range simulation.relatedTo(own.pod) {
				found[other] = true
			}
			for _, other := range simulation.groups {
				r := own.relationTo(other.pessimistic)
				switch matters := r.portConflict || r.meetsAffinity || len(r.antiAffinityKeys) > 0 || slices.Contains(r.countsInSpread, true); {
				case matters && !found[other]:
					t.Errorf("seed %d: %s is missed for %s", seed, other.members[0].old.Name, group.members[0].old.Name)
				case matters:
					related++
				case !found[other]:
					leftOut++
				}
			}
		}
	}
	if related < 100 || leftOut < 10*related {
		t.Errorf("the sample proves little: %d pairs are related, and %d are left out", related, leftOut)
	}
}
