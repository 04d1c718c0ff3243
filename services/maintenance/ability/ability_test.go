package ability

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestOnlyLossesCount(t *testing.T) {
	type change = func(*clustertest.Cluster)
	node := func(edits ...func(*corev1.Node)) change {
		return func(c *clustertest.Cluster) { c.SetNode("a", edits...) }
	}
	offers := func(name corev1.ResourceName, amount string) change {
		return node(func(n *corev1.Node) { n.Status.Allocatable[name] = resource.MustParse(amount) })
	}
	reports := func(condition corev1.NodeConditionType, status corev1.ConditionStatus) change {
		return node(clustertest.Readiness(corev1.ConditionTrue), func(n *corev1.Node) {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: condition, Status: status})
		})
	}
	tainted := func(key string, effect corev1.TaintEffect) change {
		return node(clustertest.Taints(corev1.Taint{Key: key, Effect: effect}))
	}
	daemon := func(edits ...func(*corev1.Pod)) change {
		return func(c *clustertest.Cluster) { c.RunDaemon("net", "a", edits...) }
	}
	static := func(edits ...func(*corev1.Pod)) change {
		return func(c *clustertest.Cluster) { c.RunStatic("etcd", "a", edits...) }
	}
	daemonSet := func(edit func(*appsv1.DaemonSet)) change {
		return func(c *clustertest.Cluster) {
			set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "net", UID: "net"}}
			edit(set)
			c.Put(set)
			c.DeletePod("net-a")
		}
	}
	devices := func(count int) change {
		return func(c *clustertest.Cluster) {
			clustertest.PutObjects(c.Model, &resourcev1.ResourceSlice{
				ObjectMeta: metav1.ObjectMeta{Name: "a"},
				Spec:       resourcev1.ResourceSliceSpec{Driver: "gpu.example.com", NodeName: new("a"), Devices: make([]resourcev1.Device, count)},
			})
		}
	}
	nothing := func(*clustertest.Cluster) {}
	for name, c := range map[string]struct {
		before, after change
		lost          string
		critical      bool
	}{
		"not Ready":               {nothing, node(clustertest.Readiness(corev1.ConditionFalse)), "It is not Ready.", true},
		"GPUs":                    {offers("nvidia.com/gpu", "4"), offers("nvidia.com/gpu", "0"), "4 GPUs before, 0 now (nvidia.com/gpu).", true},
		"one of many":             {offers("example.com/nic", "200"), offers("example.com/nic", "199"), "example.com/nic: 200 before, 199 now.", true},
		"huge pages":              {offers("hugepages-2Mi", "1Gi"), offers("hugepages-2Mi", "0"), "hugepages-2Mi: 1Gi before, 0 now.", true},
		"devices through DRA":     {devices(2), devices(1), "2 devices of gpu.example.com before, 1 now.", true},
		"more GPUs":               {offers("nvidia.com/gpu", "2"), offers("nvidia.com/gpu", "4"), "", false},
		"a little memory":         {offers("memory", "64Gi"), offers("memory", "63Gi"), "", false},
		"half of the memory":      {offers("memory", "64Gi"), offers("memory", "32Gi"), "memory: 64Gi before, 32Gi now.", false},
		"a core":                  {nothing, offers("cpu", "3"), "CPU: 4 before, 3 now.", false},
		"an old volume limit":     {offers("attachable-volumes-aws-ebs", "25"), offers("attachable-volumes-aws-ebs", "0"), "", false},
		"a pressure":              {nothing, reports("DiskPressure", "True"), "Its condition DiskPressure reports a new problem.", false},
		"one that it had before":  {reports("DiskPressure", "True"), nothing, "", false},
		"one that has cleared":    {reports("KernelDeadlock", "True"), reports("KernelDeadlock", "False"), "", false},
		"a health check fails":    {reports("KernelReady", "True"), reports("KernelReady", "False"), "Its condition KernelReady reports a new problem.", false},
		"a health check passes":   {reports("KernelReady", "False"), reports("KernelReady", "True"), "", false},
		"our own condition":       {nothing, reports("MaintenanceInProgress", "True"), "", false},
		"a taint":                 {nothing, tainted("agent-not-ready", "NoExecute"), "It has the new taint agent-not-ready.", false},
		"a taint that it had":     {tainted("dedicated", "NoSchedule"), nothing, "", false},
		"a taint that is lifted":  {tainted("dedicated", "NoSchedule"), node(clustertest.Taints()), "", false},
		"our own taint":           {nothing, tainted("nodeyard.io/maintenance", "PreferNoSchedule"), "", false},
		"the cordon's":            {nothing, tainted(corev1.TaintNodeUnschedulable, "NoSchedule"), "", false},
		"an autoscaler's":         {nothing, tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule"), "", false},
		"a DaemonSet's pod":       {daemon(), daemon(clustertest.Unready), "Its pod of DaemonSet shop/net is not Ready.", false},
		"a node-critical one":     {daemon(clustertest.NodeCritical), daemon(clustertest.Unready), "Its pod of DaemonSet shop/net is not Ready.", true},
		"one that is not made":    {daemon(), daemonSet(func(*appsv1.DaemonSet) {}), "Its pod of DaemonSet shop/net is not Ready.", false},
		"one that was unready":    {daemon(clustertest.Unready), nothing, "", false},
		"one that was deleted":    {daemon(), daemonSet(func(set *appsv1.DaemonSet) { set.DeletionTimestamp = new(metav1.Unix(1, 0)) }), "", false},
		"one that has moved away": {daemon(), daemonSet(func(set *appsv1.DaemonSet) { set.Spec.Template.Spec.NodeSelector = map[string]string{"os": "old"} }), "", false},
		"a static pod":            {static(), static(clustertest.Unready), "Its static pod shop/etcd is not Ready.", false},
		"one that is missing":     {static(), func(c *clustertest.Cluster) { c.DeletePod("etcd-a") }, "Its static pod shop/etcd is not Ready.", false},
		"one that is made anew":   {static(), func(c *clustertest.Cluster) { c.DeletePod("etcd-a"); static()(c) }, "", false},
	} {
		fake := clustertest.New("a")
		c.before(fake)
		record := Of(fake.Model, fake.Node("a"), time.Unix(1, 0))
		c.after(fake)
		losses := record.Losses(fake.Model, fake.Node("a"))
		if got := Describe(losses).String(); got != c.lost || len(losses) > 0 && losses[0].Critical != c.critical {
			t.Errorf("%s: got %q from %+v", name, got, losses)
		}
	}
}
