package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

// App is a pod template, from which any kind of workload can be made.
// Its pods carry the label app=NAME.
type App struct {
	Namespace, Name string
	Template        corev1.PodTemplateSpec
}

// NewApp makes an app of one container with the given requests.
func NewApp(namespace, name, cpu, memory string) *App {
	return &App{Namespace: namespace, Name: name, Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{Container(name, cpu, memory)}},
	}}
}

// Container makes a container with the given requests.
func Container(name, cpu, memory string) corev1.Container {
	return corev1.Container{
		Name: name, Image: "example.com/" + name + ":1.0",
		Resources: corev1.ResourceRequirements{Requests: Resources(cpu, memory)},
	}
}

// Resources lists CPU and memory, leaving out an empty one.
func Resources(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	if cpu != "" {
		list[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
	if memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(memory)
	}
	return list
}

// With edits the pod spec.
func (a *App) With(edits ...func(*corev1.PodSpec)) *App {
	for _, edit := range edits {
		edit(&a.Template.Spec)
	}
	return a
}

// Annotated sets an annotation on the pods.
func (a *App) Annotated(key, value string) *App {
	metav1.SetMetaDataAnnotation(&a.Template.ObjectMeta, key, value)
	return a
}

// EmptyDir gives a pod scratch space that an eviction loses.
func EmptyDir(spec *corev1.PodSpec) {
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
}

// HostPath mounts a folder of the node.
func HostPath(readOnly bool) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/app"}}})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "host", MountPath: "/data", ReadOnly: readOnly})
	}
}

// TolerateAll lets a pod onto any node, even a cordoned one.
func TolerateAll(spec *corev1.PodSpec) {
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// Restricted makes a pod meet the strictest level of Pod Security.
func Restricted(spec *corev1.PodSpec) {
	spec.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	for i := range spec.Containers {
		spec.Containers[i].SecurityContext = &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	}
}

// BoundTo puts a pod on a node, past the scheduler.
func BoundTo(node string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.NodeName = node }
}

// Claiming mounts a persistent volume claim.
func Claiming(claim string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
}

func (a *App) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name}
}

// Selector selects the app's pods.
func (a *App) Selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels.Set{"app": a.Name}}
}

// Pod is one pod of the app, with no controller.
func (a *App) Pod() *corev1.Pod {
	template := a.Template.DeepCopy()
	template.Namespace, template.Name = a.Namespace, a.Name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// Deployment runs the app's pods under a Deployment.
func (a *App) Deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: a.Selector(), Template: a.Template}}
}

// StatefulSet runs the app's pods under a StatefulSet.
func (a *App) StatefulSet(replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: a.meta(), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: a.Selector(), Template: a.Template, PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
}

// Job runs one of the app's pods to its end, with so many retries.
func (a *App) Job(backoffLimit int32) *batchv1.Job {
	template := *a.Template.DeepCopy()
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: a.meta(), Spec: batchv1.JobSpec{BackoffLimit: &backoffLimit, Template: template}}
}

// DaemonSet runs one of the app's pods on each node.
func (a *App) DaemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: a.meta(), Spec: appsv1.DaemonSetSpec{Selector: a.Selector(), Template: a.Template}}
}

// Budget lets at most maxUnavailable of the app's pods be disrupted.
func (a *App) Budget(maxUnavailable int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: a.meta(), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: a.Selector(), MaxUnavailable: new(intstr.FromInt32(maxUnavailable)),
	}}
}

// Create creates built-in objects in order, and fills each with the server's answer.
func (l *Lab) Create(ctx context.Context, objects ...runtime.Object) error {
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		body, err := runtime.Encode(scheme.Codecs.LegacyCodec(kinds[0].GroupVersion()), object)
		if err != nil {
			return err
		}
		plural, _ := meta.UnsafeGuessKindToResource(kinds[0])
		group := "/apis/" + plural.Group
		if plural.Group == "" {
			group = "/api"
		}
		named := object.(metav1.Object)
		result := l.Client.Discovery().RESTClient().Post().AbsPath(group, plural.Version).
			NamespaceIfScoped(named.GetNamespace(), named.GetNamespace() != "").Resource(plural.Resource).
			SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)
		if err := result.Error(); err != nil {
			return fmt.Errorf("creating %s %s: %w", strings.ToLower(kinds[0].Kind), named.GetName(), err)
		}
		// The API server drops the status of a new object.
		if attachment, is := object.(*storagev1.VolumeAttachment); is && attachment.Status.Attached {
			if err := l.SetAttached(ctx, attachment.Name, true); err != nil {
				return err
			}
		}
		answer, _ := result.Raw()
		if err := json.Unmarshal(answer, object); err != nil {
			return err
		}
	}
	return nil
}

// Limited gives the first container limits.
func Limited(cpu, memory string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = Resources(cpu, memory) }
}
