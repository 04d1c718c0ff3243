package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func sidecar(c corev1.Container) corev1.Container {
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return c
}

func withInit(containers ...corev1.Container) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.InitContainers = containers }
}

// sandboxed makes a runtime class with overhead, and waits until pods can use it.
func sandboxed(pool *labtest.Pool) func(*corev1.PodSpec) {
	pool.Make(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}, Handler: "sandbox", Overhead: &nodev1.Overhead{PodFixed: lab.Resources("250m", "")}})
	return func(spec *corev1.PodSpec) { spec.RuntimeClassName = &pool.Name }
}

func TestAllocationAsTheSchedulerCountsIt(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	oneCPU := lab.Machine{CPU: "1", Memory: "2Gi", Pods: 200}
	on := func(node, cpu, memory string, edits ...func(*corev1.PodSpec)) *corev1.Pod {
		pod := pool.Sized("app", cpu, memory).With(append(edits, lab.BoundTo(node))...).Annotated(lab.Behaviour, lab.Untouched).Pod()
		pod.Name, pod.GenerateName = "", "app-"
		pool.Make(pod)
		return pod
	}
	setStatus := func(pod *corev1.Pod, status corev1.PodStatus) {
		status.QOSClass = pod.Status.QOSClass
		pod.Status = status
		_, err := pool.Client.CoreV1().Pods(pool.Name).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		labtest.Must(t, err)
	}
	type want struct {
		cpu   int64
		shows string
	}
	wants := map[string]want{}
	expect := func(cpu int64, shows string, fill func(node string)) {
		node := pool.Machine(oneCPU)
		fill(node)
		wants[node] = want{cpu, shows}
	}
	expect(1000, "Init container migrate sets the CPU request", func(n string) { on(n, "100m", "", withInit(lab.Container("migrate", "1", ""))) })
	expect(200, "200m 20%", func(n string) { on(n, "100m", "", withInit(sidecar(lab.Container("proxy", "100m", "")))) })
	expect(350, "250m of CPU overhead", func(n string) { on(n, "100m", "", sandboxed(pool)) })
	expect(1000, "pod-level request", func(n string) {
		on(n, "", "", func(spec *corev1.PodSpec) {
			spec.Resources = &corev1.ResourceRequirements{Requests: lab.Resources("1", "")}
		})
	})
	expect(500, "500m 50%", func(n string) {
		setStatus(on(n, "100m", ""), corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "app", Resources: &corev1.ResourceRequirements{Requests: lab.Resources("500m", "")}},
		}})
	})
	expect(500, "takes no room", func(n string) {
		on(n, "250m", "")
		terminating := on(n, "250m", "")
		pool.Script(terminating.Name, lab.StopAfter, "1h")
		labtest.Must(t, pool.Client.CoreV1().Pods(pool.Name).Delete(t.Context(), terminating.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(3600))}))
		for range 10 {
			setStatus(on(n, "500m", ""), corev1.PodStatus{Phase: corev1.PodSucceeded})
		}
	})
	for _, memory := range [][2]string{{"1.1Gi", "1.1Gi"}, {"500k", "500k"}, {"129e6", "129M"}, {"1Gi", "1Gi 50%"}} {
		expect(2000, "2 200%– unknown"+memory[1], func(n string) { on(n, "2", memory[0]) })
	}
	expect(290, "290m 29%", func(n string) { on(n, "290m", "") })
	expect(900, "9m <1%", func(n string) {
		for range 100 {
			on(n, "9m", "")
		}
	})
	blank := pool.Node(func(n *corev1.Node) {
		n.Status.Allocatable, n.Status.Capacity = nil, nil
		n.Labels["node-role.kubernetes.io"], n.Labels["kubernetes.io/role"] = "x", "edge"
	})
	on(blank, "300m", "")
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)

	for node, want := range wants {
		cpu := vera.Node(node).Resources["cpu"]
		if cpu.Requests != want.cpu || *cpu.RequestsPercent != float64(want.cpu)/10 || cpu.Limits != 0 || *cpu.Capacity != 1200 || cpu.Usage != nil {
			t.Errorf("%s: got %+v, want %dm", want.shows, cpu, want.cpu)
		}
		vera.Get("/nodes/"+node).Says("#pods", want.shows).Says("#resource-cpu", fmt.Sprint(want.cpu/10, "%"))
	}
	got := vera.Node(blank)
	if cpu := got.Resources["cpu"]; cpu.Requests != 300 || cpu.RequestsPercent != nil || cpu.Allocatable != nil || fmt.Sprint(got.Roles) != "[edge]" {
		t.Errorf("the node with no allocatable is %+v", got.Node)
	}
	for _, path := range []string{"/?q=" + blank, "/?view=map&q=" + blank, "/nodes/" + blank} {
		if page := vera.Get(path).Is(http.StatusOK, "unknown"); regexp.MustCompile(`NaN|Inf\b`).MatchString(page.Body) {
			t.Errorf("%s shows a number that is none", path)
		}
	}
	labtest.Eventually(t, "the page explains the missing usage", func() bool {
		return regexp.MustCompile("Install metrics-server").MatchString(vera.Get("/").Text("#usage-hint"))
	})
}

func TestTotalsEqualKubectlsOnGeneratedPods(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	random, overhead := rand.New(rand.NewPCG(7, 0)), sandboxed(pool)
	names := []corev1.ResourceName{"cpu", "memory", "ephemeral-storage", "example.com/gpu"}
	container := func(name string) corev1.Container {
		c := lab.Container(name, "", "")
		c.Resources.Limits = corev1.ResourceList{}
		for i, unit := range []string{"m", []string{"Mi", "M", "Ki", "e6"}[random.IntN(4)], "Mi", ""} {
			request := 1 + random.IntN(900)
			if random.IntN(4) > 0 && unit != "" {
				c.Resources.Requests[names[i]] = resource.MustParse(fmt.Sprint(request, unit))
			}
			if random.IntN(3) == 0 {
				c.Resources.Limits[names[i]] = resource.MustParse(fmt.Sprint(request+random.IntN(900), unit))
			}
		}
		return c
	}
	for i := range 100 {
		if i%20 == 0 {
			pool.Machine(lab.Machine{CPU: "64", Memory: "256Gi", Extended: corev1.ResourceList{names[3]: resource.MustParse("9999")}})
		}
		app := pool.App(fmt.Sprint("app", i)).With(lab.BoundTo(pool.Nodes[len(pool.Nodes)-1]))
		spec := &app.Template.Spec
		for n := range random.IntN(3) {
			spec.Containers = append(spec.Containers, container(fmt.Sprint("c", n)))
		}
		for n := range random.IntN(4) {
			if spec.InitContainers = append(spec.InitContainers, container(fmt.Sprint("i", n))); random.IntN(2) == 0 {
				spec.InitContainers[n] = sidecar(spec.InitContainers[n])
			}
		}
		switch random.IntN(6) {
		case 0:
			app.With(overhead)
		case 1:
			app.Annotated(lab.Behaviour, lab.Completes)
		}
		pool.Run(app.Pod())
	}
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)

	var allCPU int64
	for _, node := range pool.Nodes {
		described, ours := pool.Kubectl("describe", "node", node), vera.Node(node).Resources
		for _, name := range names {
			line := regexp.MustCompile(`(?m)^  ` + string(name) + ` +(\S+)(?: \(\d+%\))? +(\S+)`).FindStringSubmatch(described)
			theirs := func(text string) int64 {
				return allocation.FromList(corev1.ResourceList{name: resource.MustParse(text)}).Get(name)
			}
			if got := ours[name]; got.Requests != theirs(line[1]) || got.Limits != theirs(line[2]) || got.Requests == 0 {
				t.Errorf("%s: we count %d and %d, kubectl says %q", node, got.Requests, got.Limits, line[0])
			}
		}
		allCPU += ours["cpu"].Requests
	}
	if totals := harness.Decoded[api.Cluster](vera.Get("/api/v1/cluster?labelSelector=" + pool.Selector())); totals.Resources["cpu"].Requests != allCPU || totals.Nodes != 5 {
		t.Errorf("the totals are %+v, want %dm", totals, allCPU)
	}
}

func TestLiveUsageComesFromTheMetricsAPI(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	pool.Run(pool.Sized("web", "1", "1Gi").Deployment(1))
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)
	labtest.Eventually(t, "the pod has usage", func() bool { return vera.Node(node).Pods[0].Usage != nil })

	got := vera.Node(node)
	if pod, all := got.Pods[0].Usage["memory"], *got.Resources["memory"].Usage; pod < 500<<20 || pod > 1<<30 || all <= pod {
		t.Errorf("the pod uses %d bytes, and the node %d", pod, all)
	}
	vera.Get("/?q="+pool.Selector()).Says("#node-"+node, "used")
}
