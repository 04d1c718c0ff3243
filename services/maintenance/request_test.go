package maintenance

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestMaxUnavailableIsACountOrAShareThatRoundsDown(t *testing.T) {
	for given, want := range map[string]int{"3": 3, "25%": 2, "1%": 1, "100%": 10, "0": 0, "0%": 0, "101%": 0, "two": 0} {
		got, err := limitOf(new(intstr.Parse(given)), 10)
		if got != want || fault.Is(err, fault.Invalid) != (want == 0) {
			t.Errorf("%s of 10 gives %d, %v; want %d", given, got, err, want)
		}
	}
}

func TestASelectionIsOrderedByZoneAndName(t *testing.T) {
	c := clustertest.New()
	for name, zone := range map[string]string{"a": "west", "b": "east", "c": "west", "d": "east"} {
		c.SetNode(name, func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = zone })
	}
	s := &Service{model: c.Model}
	for want, request := range map[string]Request{
		"b d a c":                   {Nodes: []string{"d", "c", "b", "a", "d"}},
		"a c":                       {LabelSelector: corev1.LabelTopologyZone + "=west"},
		"The selection holds no":    {},
		`The cluster has no node n`: {Nodes: []string{"a", "z"}},
	} {
		selected, err := s.selection(request)
		var names []string
		for _, node := range (&Maintenance{}).addNodes(selected, time.Time{}) {
			names = append(names, node.Name)
		}
		if got := strings.Join(names, " "); got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%+v gives %q, %v; want %q", request, got, err, want)
		}
	}
}
