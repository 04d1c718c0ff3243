package e2e_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// marker is in every name that belongs to the other tenant.
const marker = "zqxsecret"

// markedCluster has every kind of record about the other tenant's pods.
type markedCluster struct {
	*harness.Server
	pool, others *labtest.Pool
	// ids are those of the drains, the maintenance and a freeze, and links the tokens of embed links that a tenant may be given.
	ids, links []string
}

func newMarkedCluster(t *testing.T) *markedCluster {
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "tenants", Metrics: true}))
	c := &markedCluster{pool: pool, others: &labtest.Pool{Lab: pool.Lab, T: t, Name: marker + "-namespace"}}
	pool.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.others.Name, Labels: labels.Set{"team": marker}}})
	busy, draining, dead, maintained, downed, emptied := c.guardedNode(), c.guardedNode(), c.guardedNode(), c.guardedNode(), c.guardedNode(), pool.Node()
	// The guard would refuse to take the last node.
	pool.Node()
	pool.Run(pool.App("web").Deployment(6))
	for _, node := range []string{busy, draining} {
		c.others.Run(c.app("bare", node).With(lab.EmptyDir).Pod(), c.app("job", node).Job(0))
	}
	disk := lab.NewDisk(c.others.Name, marker+"-left", "pool", pool.Name)
	c.others.Make(disk.Volume, disk.Claim, disk.AttachedTo(emptied), c.app("pending", busy).With(lab.Claiming(marker+"-missing")).Pod(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "blocked"}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: busy},
		Reason: "DisruptionBlocked", Message: "Pod " + c.others.Name + "/db has the annotation do-not-disrupt",
	})
	labtest.Must(t, pool.PowerOff(t.Context(), dead, time.Now().Add(-time.Hour)))

	c.Server = harness.ServeTenants(pool, pool.Kubeconfig, "--volume-wait=1s", "--node-conditions", "--action-namespace="+pool.Name, "--action-image=nodeyard")
	ana := c.As(harness.Admin)
	ana.AddHost(downed, "")
	ana.Post("/api/v1/hosts/"+downed+"/down", `{"options":{"timeoutSeconds":2,"allowUnreplaced":true}}`).Is(http.StatusAccepted)
	ana.Post("/api/v1/nodes/"+busy+"/evict", `{"namespace":"`+c.others.Name+`","name":"`+c.app("db", busy).Name+`-0","options":{"allowUnreplaced":true}}`).Is(http.StatusConflict)
	failed := ana.Drain(busy, `"timeoutSeconds":2,"allowUnreplaced":true,"podSelector":"app=`+c.app("db", busy).Name+`"`)
	running := ana.Drain(draining, `"force":true,"deleteEmptyDirData":true,"allowUnreplaced":true`)
	succeeded, paused := ana.Drain(emptied, ""), ana.Maintain(`"nodes":["`+maintained+`"]`)
	ana.AwaitMove(downed, hosts.TransitionFailed)
	ana.AwaitEnd(failed.ID, drain.Failed)
	ana.AwaitEnd(succeeded.ID, drain.Succeeded)
	ana.AwaitDrain(running.ID, "it waits for the Job", func(d api.Drain) bool { return strings.Contains(d.Message, marker) })
	paused.Await("paused: failed", marker)
	ana.Post("/api/v1/nodes/"+busy+"/uncordon", "").Is(http.StatusOK)
	c.others.Run(c.app("late", emptied).With(lab.BoundTo(emptied)).Pod())
	ana.AwaitText("/drains/"+succeeded.ID, "#since-changed", marker)
	ana.AwaitText("/capacity", "#pending", marker+"-missing")
	labtest.Eventually(t, "the nodes are planned", func() bool { return ana.Node(busy).Drainable != nil })

	c.disruptAndDeleteNode()

	// It is named as a node, since that is what :name stands for.
	ana.Post("/api/v1/policies", `{"name":"`+busy+`","enabled":false,"maintenance":{"labelSelector":"pool","afterDrain":"action","action":"reboot","ignoreAlerts":["`+marker+`"],`+harness.OpenWindow()+`}}`).
		Is(http.StatusCreated)
	c.ids = []string{failed.ID, running.ID, succeeded.ID, path.Base(paused.Path), c.freezeOthers(24 * time.Hour)}
	c.Embed(`"view":"workloads","namespace":"` + c.others.Name + `"`)
	for _, spec := range []string{`"nodes"`, `"map"`, `"totals"`, `"drains"`, `"devices"`, `"node","node":"` + busy + `"`, `"workloads","namespace":"` + pool.Name + `"`} {
		_, address := c.Embed(`"view":` + spec)
		c.links = append(c.links, path.Base(address))
	}
	return c
}

// freezeOthers returns the ID of a freeze of the other tenant's namespace.
func (c *markedCluster) freezeOthers(startsIn time.Duration) string {
	request := fmt.Sprintf(`{"namespace":%q,"reason":%q,"from":%q,"until":%q}`, c.others.Name, marker, inRFC3339(startsIn), inRFC3339(startsIn+time.Hour))
	return harness.Decoded[api.Freeze](c.As(harness.Admin).Post("/api/v1/freezes", request).Is(http.StatusCreated)).ID
}

// app is one of the other tenant's, and keeps to a node.
func (c *markedCluster) app(name, node string) *lab.App {
	return lab.NewApp(c.others.Name, fmt.Sprint(marker, "-", name, "-", node), "10m", "16Mi").With(func(spec *corev1.PodSpec) {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	})
}

// guardedNode adds a node with a pod that has a volume and a GPU, and that its budget keeps there.
func (c *markedCluster) guardedNode() string {
	gpu := corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	node := c.pool.Machine(lab.Machine{Extended: gpu})
	db := c.app("db", node).With(func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = gpu })
	disk := lab.NewDisk(c.others.Name, db.Name, "pool", c.pool.Name)
	c.others.Make(disk.Volume, disk.Claim, disk.AttachedTo(node))
	c.others.Run(db.With(lab.Claiming(db.Name)).StatefulSet(1), db.Budget(0))
	return node
}

// disruptAndDeleteNode leaves entries about the other tenant's pods, and a tenant's own that quotes their names.
func (c *markedCluster) disruptAndDeleteNode() {
	node := c.pool.Node()
	c.pool.Kubectl("cordon", node)
	for _, victim := range []struct {
		pool *labtest.Pool
		name string
	}{{c.others, marker + "-preempted"}, {c.pool, "preempted"}} {
		pod := labtest.Managed(lab.NewApp(victim.pool.Name, victim.name, "1m", ""), node)
		pod.OwnerReferences[0].APIVersion = "example.com/v1" // The garbage collector leaves an unknown kind alone.
		victim.pool.Run(pod)
		condition := fmt.Sprintf(`{"status":{"conditions":[{"type":"DisruptionTarget","status":"True","reason":"PreemptionByScheduler","message":"For %s.","lastTransitionTime":%q}]}}`,
			marker, time.Now().Format(time.RFC3339))
		c.pool.Kubectl("patch", "pod", "-n", victim.pool.Name, victim.name, "--subresource=status", "-p", condition)
		victim.pool.DeletePod(victim.name)
	}
	c.others.Run(c.app("last", node).With(lab.BoundTo(node)).Pod(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "removed"}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Reason: "ScaleDown", Message: "It runs only " + marker,
	})
	c.As(harness.Admin).AwaitText("/nodes/"+node, "#pods", marker+"-last")
	labtest.Must(c.T, c.pool.RemoveNode(c.T.Context(), node))
	c.As(harness.Admin).AwaitText("/nodes/"+node+"?tab=events", "#node-timeline", "It runs only "+marker)
}
