package scheduling

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func TestTheLabelIndexesMissNoMatch(t *testing.T) {
	pods, terms := &namespacePods{sortedBy: map[string][]*podGroup{}}, &antiAffinityTerms{byLabel: map[label][]existingAntiAffinity{}}
	for _, set := range []labels.Set{{"app": "web", "tier": "a"}, {"app": "db"}, {}, {"app": ""}, {"app": "web"}, {"tier": "a"}, {"app": "webs"}} {
		pods.add(&podGroup{meta: &cluster.PodMeta{Labels: cluster.NewLabels(set)}})
	}
	candidates := map[string]int{
		"app=web": 2, "app in (db)": 1, "app=": 1, "app=none": 0, "app=db,tier=a": 1, "app!=web,tier=a": 2,
		"app in (web,db)": 7, "app": 7, "!app": 7, "app notin (web)": 7, "": 7,
	}
	var all []*term
	for text, want := range candidates {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, &term{selector: selector})
		terms.add(existingAntiAffinity{term: all[len(all)-1]})
		got := pods.candidates(requiredLabels(selector))
		missed := slices.ContainsFunc(pods.groups, func(g *podGroup) bool { return selector.Matches(g.meta.Labels) && !slices.Contains(got, g) })
		if len(got) != want || missed {
			t.Errorf("%q has %d candidates, want %d; a match is missed: %t", text, len(got), want, missed)
		}
	}
	for _, group := range pods.groups {
		found := terms.matching(group.meta.Labels)
		for _, one := range all {
			if got := slices.Contains(found, existingAntiAffinity{term: one}); got != one.selector.Matches(group.meta.Labels) {
				t.Errorf("%q against %v: found is %t", one.selector, group.meta.Labels.Set(), got)
			}
		}
	}
}
