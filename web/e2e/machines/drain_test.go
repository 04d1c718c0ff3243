//go:build linux && machines

package machines_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func testGracefulDrain(t *testing.T, r rack) {
	const stubbornGrace = 20
	r.runOn(r.first,
		r.shellApp("graceful", `trap 'echo signalled >>/marks/graceful; sleep 5; echo finished >>/marks/graceful; exit 0' TERM`, 120),
		r.shellApp("stubborn", `trap 'echo signalled >>/marks/stubborn' TERM`, stubbornGrace))
	witness := r.Witness()

	d := r.ana.AwaitEnd(r.ana.Drain(r.first.Name, "").ID, drain.Succeeded)

	if left := r.on(r.first, "pgrep --list-full busybox || true"); left != "" {
		t.Errorf("these still run:\n%s", left)
	}
	if marks := r.on(r.first, "cat /var/marks/graceful /var/marks/stubborn"); marks != "signalled\nfinished\nsignalled\n" {
		t.Errorf("the containers wrote %q", marks)
	}
	if took := d.Ended.Sub(d.Started); took < stubbornGrace*time.Second {
		t.Errorf("it succeeded after %s, within the grace period", took)
	}
	ends := map[string]string{}
	for _, pod := range witness.Gone() {
		ends[pod.Name] = fmt.Sprint(pod.Status.Phase, " ", pod.Status.ContainerStatuses[0].State.Terminated.ExitCode)
	}
	if ends["graceful-0"] != "Succeeded 0" || ends["stubborn-0"] != "Failed 137" {
		t.Errorf("the pods ended as %v", ends)
	}
	r.uncordon(r.first)
}

func testDiskFigures(t *testing.T, r rack) {
	type filesystem struct{ CapacityBytes, AvailableBytes int64 }
	var summary struct {
		Node struct {
			Fs      filesystem
			Runtime struct{ ImageFs filesystem }
		}
	}
	var disks api.Disks
	// A kubelet evicts by what is available, which leaves out root's reserve. The two are read at different times, between which logs grow.
	agrees := func(shown *api.Disk, reported filesystem) bool {
		return shown.Capacity == reported.CapacityBytes && math.Abs(float64(shown.Capacity-shown.Used-reported.AvailableBytes)) < 16<<20
	}
	if !labtest.Soon(func() bool {
		labtest.Must(t, json.Unmarshal([]byte(r.Kubectl("get", "--raw", "/api/v1/nodes/"+r.first.Name+"/proxy/stats/summary")), &summary))
		disks = r.ana.Node(r.first.Name).Disks
		return disks.Status == usage.DisksOK && agrees(disks.Root, summary.Node.Fs) && agrees(disks.Container, summary.Node.Runtime.ImageFs)
	}) {
		t.Fatalf("it shows %s: %+v and %+v. The kubelet says %+v", disks.Status, disks.Root, disks.Container, summary.Node)
	}
	var byDF filesystem
	_, err := fmt.Sscan(r.on(r.first, "df --block-size=1 --output=size,avail / | tail -1"), &byDF.CapacityBytes, &byDF.AvailableBytes)
	if err != nil || !agrees(disks.Root, byDF) {
		t.Errorf("it shows %+v, and df %+v: %v", disks.Root, byDF, err)
	}
	t.Logf("root %+v, container %+v", disks.Root, disks.Container)
}

func testPowerLoss(t *testing.T, r rack) {
	r.runOn(r.second, r.shellApp("db", `trap 'echo signalled >>/marks/db' TERM`, 3600))
	at := "/api/v1/nodes/" + r.second.Name
	id := r.ana.Drain(r.second.Name, `"timeoutSeconds":600`).ID
	r.awaitOn(r.second, "grep signalled /var/marks/db && sync")

	r.second.PowerOff()

	labtest.Eventually(t, "its Node is not Ready", func() bool { return !r.ana.Node(r.second.Name).Ready })
	r.ana.AwaitDrain(id, "it says that the kubelet is silent", func(d api.Drain) bool {
		return d.State != drain.Succeeded && strings.Contains(d.Pods[0].Message, "kubelet")
	})
	r.ana.Post(at+"/out-of-service", `{"confirm":"`+r.second.Name+`"}`).Is(http.StatusOK)
	r.awaitOn(r.first, "test -e /var/marks/db")
	if ended := r.ana.AwaitEnd(id, drain.Succeeded); !strings.HasPrefix(*ended.Headline, "Not confirmed stopped") || strings.Contains(ended.Message, "drained") {
		t.Errorf("it ended with %q and %q", *ended.Headline, ended.Message)
	}

	labtest.Must(t, r.second.PowerOn())
	labtest.Eventually(t, "its Node is Ready", func() bool { return r.ana.Node(r.second.Name).Ready })
	r.ana.Post(at+"/return-to-service", "").Is(http.StatusOK)
	r.uncordon(r.second)
	r.runOn(r.second, r.shellApp("after-power-loss", "true", 1))
	if twin := r.on(r.second, "pgrep --list-full busybox"); strings.Contains(twin, "/marks/db") {
		t.Errorf("the old pod runs again:\n%s", twin)
	}
}
