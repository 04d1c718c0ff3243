package lab

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"math"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

const metricsPath = "/apis/metrics.k8s.io/v1beta1"

// registerMetrics puts metrics.k8s.io behind the API server's real aggregation.
func (l *Lab) registerMetrics(ctx context.Context) error {
	if _, err := l.Client.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "metrics-server"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	registration := []byte(`{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService",
		"metadata":{"name":"v1beta1.metrics.k8s.io"},
		"spec":{"group":"metrics.k8s.io","version":"v1beta1","groupPriorityMinimum":100,"versionPriority":100,
		"insecureSkipTLSVerify":true,"service":{"namespace":"kube-system","name":"metrics-server","port":443}}}`)
	api := l.Client.Discovery().RESTClient()
	if err := api.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").Body(registration).Do(ctx).Error(); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		return api.Get().AbsPath(metricsPath, "nodes").Do(ctx).Error() == nil, nil
	})
}

func (k *kubelets) metricsRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, _ *http.Request) {
		read := metav1.Verbs{"get", "list"}
		answer(w, "APIResourceList", &metav1.APIResourceList{
			GroupVersion: metrics.SchemeGroupVersion.String(),
			APIResources: []metav1.APIResource{
				{Name: "nodes", Kind: "NodeMetrics", Verbs: read},
				{Name: "pods", Kind: "PodMetrics", Verbs: read, Namespaced: true},
			},
		})
	})
	mux.HandleFunc("GET "+metricsPath+"/nodes", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, "NodeMetricsList", k.nodeMetrics())
	})
	listPods := func(w http.ResponseWriter, r *http.Request) {
		list := &metrics.PodMetricsList{}
		for _, pod := range k.allPods() {
			if namespace := r.PathValue("namespace"); k.measured(pod) && (namespace == "" || namespace == pod.Namespace) {
				list.Items = append(list.Items, *podMetrics(pod))
			}
		}
		list.Items = append(list.Items, k.crowd.Load().in(r.PathValue("namespace"))...)
		answer(w, "PodMetricsList", list)
	}
	mux.HandleFunc("GET "+metricsPath+"/pods", listPods)
	mux.HandleFunc("GET "+metricsPath+"/namespaces/{namespace}/pods", listPods)
	mux.HandleFunc("GET "+metricsPath+"/namespaces/{namespace}/pods/{name}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := k.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("name"))
		if err != nil || !k.measured(pod) {
			http.NotFound(w, r)
			return
		}
		answer(w, "PodMetrics", podMetrics(pod))
	})
	return mux
}

func answer(w http.ResponseWriter, kind string, object runtime.Object) {
	version := metrics.SchemeGroupVersion
	if kind == "APIResourceList" {
		version = corev1.SchemeGroupVersion
	}
	object.GetObjectKind().SetGroupVersionKind(version.WithKind(kind))
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object)
}

func (k *kubelets) measured(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && k.isAlive(pod.Spec.NodeName)
}

func (k *kubelets) nodeMetrics() *metrics.NodeMetricsList {
	list := &metrics.NodeMetricsList{}
	byNode := map[string]corev1.ResourceList{}
	for _, name := range k.aliveNodes() {
		byNode[name] = usageOf(90, 600<<20) // the system's own share
		list.Items = append(list.Items, metrics.NodeMetrics{ObjectMeta: metav1.ObjectMeta{Name: name}, Timestamp: metav1.Now(), Usage: byNode[name]})
	}
	for _, pod := range k.allPods() {
		total, alive := byNode[pod.Spec.NodeName]
		if !alive || !k.measured(pod) {
			continue
		}
		for _, container := range podMetrics(pod).Containers {
			for name, used := range container.Usage {
				used.Add(total[name])
				total[name] = used
			}
		}
	}
	return list
}

// crowdUsage answers for the pods of a crowd, which still kubelets don't follow. Each is measured as a copy of the model.
type crowdUsage struct {
	model *corev1.Pod
	// names are by namespace.
	names map[string][]string
}

func (c *crowdUsage) in(namespace string) (items []metrics.PodMetrics) {
	if c == nil {
		return nil
	}
	pod := *c.model
	for _, name := range c.names[namespace] {
		pod.Namespace, pod.Name = namespace, name
		items = append(items, *podMetrics(&pod))
	}
	return items
}

// podMetrics lets each pod use its own share of its requests, drifting with time.
func podMetrics(pod *corev1.Pod) *metrics.PodMetrics {
	character := float64(crc32.ChecksumIEEE([]byte(pod.Name))%100) / 100
	drift := math.Sin(float64(time.Now().Unix())/45 + 6*character)
	out := &metrics.PodMetrics{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, Timestamp: metav1.Now()}
	for _, c := range pod.Spec.Containers {
		cpu := float64(max(c.Resources.Requests.Cpu().MilliValue(), 10)) * (0.3 + 0.5*character + 0.15*drift)
		memory := float64(max(c.Resources.Requests.Memory().Value(), 16<<20)) * (0.55 + 0.35*character + 0.03*drift)
		out.Containers = append(out.Containers, metrics.ContainerMetrics{Name: c.Name, Usage: usageOf(int64(cpu), int64(memory)>>20<<20)})
	}
	return out
}

func usageOf(millicores, bytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(bytes, resource.BinarySI),
	}
}
