//go:build linux && machines

package machines_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/lab/machines"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// serviceClient asks a Service's ready endpoints in turn. It reads them from its EndpointSlices, as an ingress controller does.
type serviceClient struct {
	pool    *labtest.Pool
	service string
	// answers counts them by pod.
	answers map[string]int
	lost    []error
}

func (c *serviceClient) readyAddresses() (addresses []string, err error) {
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + c.service}
	list, err := c.pool.Client.DiscoveryV1().EndpointSlices(c.pool.Name).List(c.pool.T.Context(), options)
	if err != nil {
		return nil, err
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if *endpoint.Conditions.Ready {
				addresses = append(addresses, endpoint.Addresses...)
			}
		}
	}
	return addresses, nil
}

func (c *serviceClient) ask(address string) error {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Get("http://" + address + ":8080/hostname")
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	pod, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("%s answered %s", address, response.Status), err)
	}
	c.answers[strings.TrimSpace(string(pod))]++
	return nil
}

func (c *serviceClient) run(ctx context.Context) {
	for turn := 0; ctx.Err() == nil && len(c.lost) < 10; turn++ {
		addresses, err := c.readyAddresses()
		if len(addresses) == 0 {
			err = errors.Join(errors.New("no endpoint is ready"), err)
		} else {
			err = c.ask(addresses[turn%len(addresses)])
		}
		if err != nil {
			c.lost = append(c.lost, err)
		}
	}
}

const (
	actionNamespace = "actions"
	patchedOS       = "Debian 12, patched"
	// Its $$ and $(…) would be rewritten by the kubelet, if they were not escaped.
	patchAction = `name: patch
run: |
  echo "Patching $(cat /proc/sys/kernel/hostname) as $(id -un) for $NODEYARD_NODE."
  test "$$" -gt 1
  echo patched >>/var/patches
  sed -i 's/^PRETTY_NAME=.*/PRETTY_NAME="` + patchedOS + `"/' /usr/lib/os-release
reboot: true
`
)

func rebootsOf(g *machines.Guest) int { return strings.Count(g.Console(), "reboot: Restarting system") }

// serveWithoutAGap starts a service of two pods that stop gracefully, and returns its client.
func (r rack) serveWithoutAGap() *serviceClient {
	web := r.shellApp("web", "trap 'exit 0' TERM; httpd -p 8080 -h /etc", 60).With(func(spec *corev1.PodSpec) {
		spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 10}}}
		spec.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/hostname", Port: intstr.FromInt32(8080)}}, PeriodSeconds: 2, TimeoutSeconds: 20,
		}
	})
	r.Run(web.Deployment(2), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: web.Name},
		Spec:       corev1.ServiceSpec{Selector: web.Selector().MatchLabels, Ports: []corev1.ServicePort{{Port: 8080}}},
	})
	customer := &serviceClient{pool: r.Pool, service: web.Name, answers: map[string]int{}}
	labtest.Eventually(r.T, "both pods serve", func() bool {
		addresses, _ := customer.readyAddresses()
		return len(addresses) == 2
	})
	r.Run(web.Budget(1))
	return customer
}

func testPatchNight(t *testing.T, r rack) {
	r.importNodeyard()
	customer := r.serveWithoutAGap()
	stopAsking := labtest.Background(t, customer.run)

	run := r.ana.Maintain(`"match":{"kubeletVersion":"v` + lab.DefaultVersion + `"},"afterDrain":"action","action":"patch","expect":{"osImage":"` + patchedOS + `"},` + harness.OpenWindow())
	run.Await("running: waiting queued", "Patching guest-1 as root for guest-1.")
	labtest.Eventually(t, "the first guest reboots", func() bool { return rebootsOf(r.first) > 0 })
	r.server.Kill()
	labtest.Eventually(t, "it is back", func() bool { return r.ReadNode(r.first.Name).Status.NodeInfo.OSImage == patchedOS })
	r.server.Start()
	run.Await("running: done waiting")
	run.Await("succeeded: done done", "Patching guest-2 as root")
	stopAsking()

	// Two pods at first, one in place of the first guest's, and two in place of the second's.
	if len(customer.lost) > 0 || len(customer.answers) < 4 {
		t.Errorf("the pods answered %v, and these requests were lost: %v", customer.answers, customer.lost)
	}
	t.Logf("the pods answered %v", customer.answers)
	for i, g := range r.guests() {
		report := run.Now().Nodes[i]
		if seen := r.on(g, "cat /proc/sys/kernel/random/boot_id /var/patches"); seen != report.After.BootID+"\npatched\n" || rebootsOf(g) != 1 || !*report.AsExpected {
			t.Errorf("%s has rebooted %d times, and has the boot and the patches %q. The report has %+v", g.Name, rebootsOf(g), seen, report.After)
		}
		r.checkInstalled(g)
		harness.AwaitConditions(r.Pool, g.Name, "")
	}
	harness.AwaitNoActionPods(r.Pool, actionNamespace)
}
