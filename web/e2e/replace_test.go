package e2e_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const replaces = `,"afterDrain":"replace"`

func TestAPoolIsReplacedWithNoDowntimeUnderTheChartsAccount(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	karpenter, old := pool.Karpenter(pool.Autoscaled(4), 2)
	web := pool.Sized("web", "1200m", "1Gi")
	pool.Run(web.Deployment(4), web.Budget(1), pool.Sized("single", "1", "1Gi").Deployment(1))
	karpenter.Change(func(p *lab.AutoscaledPool) { p.KernelVersion = "6.12" })
	labtest.Background(t, karpenter.Run)
	witness := pool.Witness()
	s, _ := install(pool, "writes.enabled=true", "writes.replaceFirst=true", "writes.replaceNodes=true", "nodeSelector.none=such")
	request := selecting(pool) + replaces + `,"expect":{"kernelVersion":"6.12"},"options":{"replaceFirst":true}`
	s.As(harness.Operator).Post("/api/v1/maintenances", "{"+request+"}").IsProblem(http.StatusForbidden, "forbidden", "role admin")
	ana := s.As(harness.Admin)
	ana.Get("/maintenances/new?afterDrain=replace&node="+old[0]).Says("#deletion", "This deletes 1 node")

	ana.Maintain(request).Await("succeeded: done done", `"replacedBy":"`+pool.Name+`-auto-03"`)
	if single, replicas := witness.LowestReady("single"), witness.LowestReady("web"); single != 1 || replicas < 3 {
		t.Errorf("at worst %d of 1 and %d of 4 replicas were Ready", single, replicas)
	}
	for _, node := range old {
		if harness.Exists(pool, node) {
			t.Errorf("%s is still there", node)
		}
	}
	ana.AwaitTimeline("kind=nodeRemoved&pool="+pool.Name+"-auto", "nodeRemoved by nodeyard, nodeRemoved by nodeyard")
	if evictions := ana.Timeline("kind=evicted&pool=" + pool.Name + "-auto"); len(evictions) < 4 {
		t.Errorf("the pool's evictions are %s", harness.DescribeEntries(evictions))
	}
}

func TestAReplacementOfAnEmptyNodeNeedsNoNewOneAndABadNewNodeKeepsTheOld(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	patient := pool.Autoscaled(3)
	patient.EmptyFor = harness.Day
	karpenter, old := pool.Karpenter(patient, 2)
	pool.Run(pool.Sized("web", "1", "1Gi").With(harness.Preferring(old[1])).Deployment(2))
	labtest.Background(t, karpenter.Run)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	const expects = replaces + `,"expect":{"kernelVersion":"6.12"}`

	ana.Maintain(`"nodes":["`+old[0]+`"]`+expects).Await("succeeded: done", `"replacedBy":null`)
	ana.Maintain(`"nodes":["`+old[1]+`"]`+expects).Await("paused: failed", pool.Name+"-auto-03", "its kernel")
	if harness.Exists(pool, old[0]) || pool.ReadNode(old[1]).DeletionTimestamp != nil {
		t.Error("not just the empty node is deleted")
	}
}

func TestAReplacementIsRefusedBeforeAnyCordon(t *testing.T) {
	pool, byHand := harness.NewPool(t, labtest.Bare)
	_, nodes := pool.Karpenter(pool.Autoscaled(1), 1)
	request := func(node string) string { return `{"nodes":["` + node + `"]` + replaces + `}` }
	s, _ := install(pool, "writes.enabled=true", "nodeSelector.none=such")
	s.As(harness.Admin).Post("/api/v1/maintenances", request(byHand)).IsProblem(http.StatusBadRequest, "bad-maintenance", "nothing would terminate")
	s.As(harness.Admin).Post("/api/v1/maintenances", request(nodes[0])).IsProblem(http.StatusForbidden, "missing-permission", "delete", "nodes")

	harness.GrantUser(pool, "ada", "", harness.PatchNodes, harness.ListPods, harness.EvictPods)
	narrowed := harness.ServeTenants(pool, pool.Kubeconfig)
	labtest.Must(t, os.WriteFile(narrowed.TokensFile, []byte(harness.Tokens+"second-admin,ada,admin\n"), 0o600))
	ada := narrowed.As("second-admin")
	ada.AwaitText("/", ".who", "ada")
	ada.Post("/api/v1/maintenances", request(nodes[0])).IsProblem(http.StatusForbidden, "rbac-denied", "delete nodes")
	harness.LeftClean(pool)
}
