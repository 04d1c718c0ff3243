//go:build linux && machines

package machines_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func (r rack) installChart(values ...string) {
	r.importNodeyard()
	r.Make(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: "tokens"}, StringData: map[string]string{"tokens": harness.Tokens}})
	harness.ApplyChart(r.Pool, append(values, "image="+nodeyardImage, "tokensSecret=tokens")...)
}

// awaitChartPod returns a Ready pod other than the named one, and an admin's client of it.
func (r rack) awaitChartPod(notThis string) (pod corev1.Pod, ana harness.Client) {
	r.T.Helper()
	if !labtest.Soon(func() bool {
		ready := slices.DeleteFunc(r.Pods(""), func(p corev1.Pod) bool {
			return p.Spec.Containers[0].Image != nodeyardImage || !lab.IsReady(&p) || p.Name == notThis
		})
		if len(ready) > 0 {
			pod = ready[0]
		}
		return len(ready) > 0
	}) {
		r.T.Log(r.Kubectl("describe", "pods", "-n", r.Name))
		r.T.Fatalf("no pod became Ready: %s", r.Kubectl("logs", "-n", r.Name, "deployment/"+r.Name+"-nodeyard"))
	}
	return pod, harness.Client{T: r.T, Base: "http://" + pod.Status.PodIP + ":8080"}.With("Authorization", "Bearer "+harness.Admin)
}

func testChartWithVolume(t *testing.T, r rack) {
	r.on(r.first, "mkdir /var/volume")
	r.Make(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("4Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/var/volume"}},
		NodeAffinity:           &corev1.VolumeNodeAffinity{Required: lab.NodesWith(corev1.LabelHostname, r.first.Name)},
	}})
	// These are IDs as OpenShift assigns them.
	r.installChart("ids.runAsUser=1000700000", "ids.runAsGroup=null", "ids.fsGroup=1000700000")
	pod, ana := r.awaitChartPod("")

	ana.Get("/").Is(http.StatusOK, r.first.Name, r.second.Name)
	ana.Get("/api/v1/cluster").Is(http.StatusOK, `"unreadable":[]`)
	ana.Post("/api/v1/nodes/"+r.first.Name+"/cordon", "").IsProblem(http.StatusForbidden, "read-only")
	// The image has no zone files.
	ana.Post("/api/v1/maintenances?dryRun=true", `{"nodes":["`+r.first.Name+`"],"window":{"start":"22:00","end":"05:00","timeZone":"Europe/Berlin"}}`).Is(http.StatusOK)
	if mounts := r.on(r.first, "cat /proc/$(pgrep --uid 1000700000 nodeyard)/mounts"); !strings.Contains(mounts, " / overlay ro,") {
		t.Errorf("its root is not read-only:\n%s", mounts)
	}

	// A session lasts only as long as the key in the store.
	browser := harness.Client{T: t, Base: ana.Base}.WithCookies()
	session := browser.Submit("/login", url.Values{"token": {harness.Admin}}).Is(http.StatusSeeOther).Header.Get("Set-Cookie")
	r.Kubectl("delete", "pod", "-n", r.Name, pod.Name)
	_, ana = r.awaitChartPod(pod.Name)
	cookie, _, _ := strings.Cut(session, ";")
	harness.Client{T: t, Base: ana.Base}.With("Cookie", cookie).Get("/audit").Is(http.StatusOK)
}

func testChartDrainsItsOwnNode(t *testing.T, r rack) {
	r.installChart("writes.enabled=true", "etcd.endpoints={"+labtest.StartEtcdForGuests(t).Endpoint+"}")
	before, ana := r.awaitChartPod("")
	own := r.first
	if before.Spec.NodeName == r.second.Name {
		own = r.second
	}
	r.runOn(own, r.shellApp("neighbour", "trap 'sleep 5; exit 0' TERM", 60))
	witness := r.Witness()

	id := ana.Drain(own.Name, "").ID
	after, ana := r.awaitChartPod(before.Name)
	ana.AwaitEnd(id, drain.Succeeded)

	var removed []string
	for _, pod := range witness.Removed() {
		removed = append(removed, pod.Name)
	}
	if after.Spec.NodeName == own.Name || len(r.PodsOn(own.Name)) > 0 || !slices.Equal(removed, []string{"neighbour-0", before.Name}) {
		t.Errorf("it finished from %s, after the removal of %v", after.Spec.NodeName, removed)
	}
	ana.Post("/api/v1/nodes/"+own.Name+"/uncordon", "").Is(http.StatusOK)
}
