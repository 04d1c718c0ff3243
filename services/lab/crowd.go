package lab

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

// CrowdPods is how many pods a crowd has on each node.
const CrowdPods = 30

const crowdTeams = 20

// CrowdNode names a crowd's node.
func CrowdNode(i int) string { return fmt.Sprintf("node-%04d", i) }

// SeedCrowd fills an empty lab with nodes and running pods of a usual size, and returns that size as protobuf.
// It writes copies of one real pod and node straight into etcd, which takes seconds and not minutes.
func (l *Lab) SeedCrowd(ctx context.Context, nodes int, shape Shape) (podBytes int, err error) {
	node, pod, err := l.crowdModels(ctx)
	if err != nil {
		return 0, err
	}
	l.StopAPIServer()
	w := crowdWriter{lab: l}
	for i := range nodes {
		next := node.DeepCopy()
		next.Name, next.Labels[corev1.LabelHostname], next.Labels[corev1.LabelTopologyZone] = CrowdNode(i), CrowdNode(i), fmt.Sprint("zone-", i%3)
		next.Labels["batch"] = fmt.Sprint(i % 5)
		next.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: next.Name}}
		l.kubelets.address(next)
		l.kubelets.setAlive(next.Name, true)
		w.put(ctx, "minions", next)
		w.put(ctx, "leases", &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: next.Name}})
	}
	names := map[string][]string{}
	shape.Make(nodes, pod, func(resource string, object runtime.Object) {
		w.put(ctx, resource, object)
		if made, isPod := object.(*corev1.Pod); isPod {
			names[made.Namespace] = append(names[made.Namespace], made.Name)
		}
	})
	l.kubelets.crowd.Store(&crowdUsage{model: pod, names: names})
	w.flush(ctx)
	return pod.Size(), cmp.Or(w.err, l.StartAPIServer(ctx))
}

// crowdModels sends a node and a pod through the API server, for its defaults and managed fields.
func (l *Lab) crowdModels(ctx context.Context) (*corev1.Node, *corev1.Pod, error) {
	node := Machine{Name: "model", CPU: "16", Memory: "64Gi", Labels: labels.Set{"node-role.kubernetes.io/worker": "", corev1.LabelInstanceTypeStable: "m6i.4xlarge"}}.Node()
	for i := range 20 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("example.com/image-%d@sha256:%064d", i, i)}, SizeBytes: 1 << 27})
	}
	pod := usualPod()
	objects := []runtime.Object{node, pod}
	for i := range crowdTeams {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}})
	}
	if err := l.Create(ctx, objects...); err != nil {
		return nil, nil, err
	}
	core := l.Client.CoreV1()
	pod, err := core.Pods(pod.Namespace).UpdateStatus(ctx, started(pod), metav1.UpdateOptions{FieldManager: "kubelet"})
	return node, pod, cmp.Or(err, core.Pods(pod.Namespace).Delete(ctx, "model", metav1.DeleteOptions{}), core.Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}))
}

func usualPod() *corev1.Pod {
	app := NewApp(metav1.NamespaceDefault, "model", "250m", "512Mi").With(Limited("1", "1Gi"), func(spec *corev1.PodSpec) {
		spec.Containers = append(spec.Containers, Container("proxy", "50m", "64Mi"))
		spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "config"}}}}
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}}
		for i := range 4 {
			spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "https://service.example.com/a/usual/value"})
		}
	}).Annotated("prometheus.io/scrape", "true")
	return app.Pod()
}

// CrowdPod is the pod from which a crowd is made, for use without an API server. It has the defaults that take most memory.
func CrowdPod() *corev1.Pod {
	pod := usualPod()
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	pod.Spec.SchedulerName, pod.Spec.RestartPolicy, pod.Spec.SecurityContext = corev1.DefaultSchedulerName, corev1.RestartPolicyAlways, &corev1.PodSecurityContext{}
	return started(pod)
}

type crowdWriter struct {
	lab   *Lab
	batch []clientv3.Op
	err   error
}

var protobuf, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)

func (w *crowdWriter) put(ctx context.Context, resource string, object runtime.Object) {
	meta := object.(metav1.Object)
	meta.SetUID(uuid.NewUUID())
	meta.SetResourceVersion("")
	meta.SetCreationTimestamp(metav1.Now())
	kinds, _, _ := scheme.Scheme.ObjectKinds(object) // They are all built in.
	value, err := runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.Serializer, kinds[0].GroupVersion()), object)
	w.err = cmp.Or(w.err, err)
	w.batch = append(w.batch, clientv3.OpPut(path.Join("/registry", resource, meta.GetNamespace(), meta.GetName()), string(value)))
	if len(w.batch) == 128 {
		w.flush(ctx)
	}
}

func (w *crowdWriter) flush(ctx context.Context) {
	_, err := w.lab.direct().Txn(ctx).Then(w.batch...).Commit()
	w.batch, w.err = nil, cmp.Or(w.err, err)
}

func (l *Lab) direct() clientv3.KV {
	return clientv3.NewKVFromKVClient(adapter.KvServerToKvClient(v3rpc.NewQuotaKVServer(l.etcd.Server)), nil)
}

// CopyPod stores a pod again under another name, behind the API server's back.
func (l *Lab) CopyPod(ctx context.Context, namespace, name, copyName string) error {
	stored, err := l.direct().Get(ctx, path.Join("/registry/pods", namespace, name))
	if err != nil || len(stored.Kvs) == 0 {
		return fmt.Errorf("reading pod %s: %w", name, cmp.Or(err, fs.ErrNotExist))
	}
	var pod corev1.Pod
	w := crowdWriter{lab: l, err: runtime.DecodeInto(protobuf.Serializer, stored.Kvs[0].Value, &pod)}
	pod.Name = copyName
	w.put(ctx, "pods", &pod)
	w.flush(ctx)
	return w.err
}
