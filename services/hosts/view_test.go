package hosts

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

func TestAHostsStatusAndHealth(t *testing.T) {
	c := clustertest.New("ready")
	c.SetNode("unready", clustertest.Readiness(corev1.ConditionFalse))
	compute := &Host{Spec: inventory.Spec{Roles: []inventory.Role{inventory.Compute}}}
	failing := heartbeat.Beat{Checks: []heartbeat.Check{{Name: "disk", Status: corev1.ConditionFalse, Message: "Full."}}}
	for _, test := range []struct {
		view View
		want string
	}{
		{View{Host: &Host{}}, "notInstalled Unknown It has no agent and no Node."},
		{View{Host: &Host{Install: InstallFailed}}, "installFailed Unknown It has no agent and no Node."},
		{View{Host: &Host{Install: Installing}, Report: &Report{Lost: true}}, "installing False Agent: It has gone silent."},
		{View{Host: &Host{}, Report: &Report{}}, "running True "},
		{View{Host: &Host{}, Report: &Report{Beat: failing}}, "running False disk: Full."},
		{View{Host: &Host{}, Report: &Report{Beat: failing, Lost: true}}, "unknown False Agent: It has gone silent."},
		{View{Host: &Host{}, Report: &Report{Beat: heartbeat.Beat{Stopping: true}}}, "offline False Agent: It was stopped."},
		{View{Host: compute, Report: &Report{}}, "offline False Node: The host is down, or has no Node."},
		{View{Host: compute, Report: &Report{}, Node: c.Node("ready")}, "running True "},
		{View{Host: compute, Report: &Report{}, Node: c.Node("unready")}, "running False Ready"},
		{View{Host: &Host{Down: true}, Report: &Report{}}, "offline False Node: The host is down, or has no Node."},
	} {
		health, reason := test.view.Health()
		if got := fmt.Sprintf("%s %s %s", test.view.Status(), health, reason); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAnAdoptedWorkerDoesNotDifferFromItsNode(t *testing.T) {
	node := clustertest.New("a").Node("a")
	adopted := View{Host: &Host{Spec: inventory.Spec{Roles: rolesOf(node)}}, Node: node}
	if differing := adopted.LabelsNotOnNode(); len(differing) > 0 {
		t.Errorf("it differs in %v", differing)
	}
	adopted.Roles = append(adopted.Roles, inventory.Storage)
	if differing := adopted.LabelsNotOnNode(); len(differing) != 1 {
		t.Errorf("with a role that its Node lacks, it differs in %v", differing)
	}
}
