package lab

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Shape is what a crowd's pods belong to, and so how much they have in common.
type Shape struct {
	Name string
	// replicas is how many pods an app has.
	replicas int
	putApp   func(*crowdApp)
}

var (
	// SharedTemplates is ReplicaSets of 50.
	SharedTemplates = Shape{"templates", 50, (*crowdApp).putReplicaSet}
	// SmallReplicaSets have 10 pods each.
	SmallReplicaSets = Shape{"replicasets", 10, (*crowdApp).putReplicaSet}
	// Mixed is Deployments of 20 and of one, StatefulSets with disks, and Jobs.
	Mixed = Shape{"mixed", 20, (*crowdApp).putAnyKind}
	// Assorted is another mix, in sets of eight. It is kept for published figures, so don't tune the code on it.
	Assorted = Shape{"assorted", 8, (*crowdApp).putAssorted}
	// BoundPods is ReplicaSets of 10, whose pods were created with their nodeName.
	BoundPods = Shape{"bound", 10, (*crowdApp).putBoundReplicaSet}
	// Jobs is a Job for each pod, with labels and a size of its own.
	Jobs = Shape{"jobs", 10, (*crowdApp).putJobs}
	// StatefulSets have 10 pods, each with labels, a size and an attached disk of its own.
	StatefulSets = Shape{"statefulsets", 10, (*crowdApp).putStatefulSet}
	// VirtualMachines is pods like KubeVirt's, each with an owner, labels, a size and an attached disk of its own.
	VirtualMachines = Shape{"vms", 10, (*crowdApp).putVirtualMachines}

	// Shapes lists them all.
	Shapes = []Shape{SharedTemplates, SmallReplicaSets, Mixed, Assorted, BoundPods, Jobs, StatefulSets, VirtualMachines}
)

// Make calls put with the pods of so many nodes and all that belongs to them, and with each one's folder in etcd.
// Put must set the object's UID, and may not keep the object.
func (s Shape) Make(nodes int, model *corev1.Pod, put func(resource string, object runtime.Object)) {
	for i := range nodes * CrowdPods / s.replicas {
		app := &crowdApp{App: NewApp(fmt.Sprint("team-", i%crowdTeams), fmt.Sprint("app-", i), "", ""), number: i, replicas: s.replicas, nodes: nodes, model: model, put: put}
		app.setTemplate()
		s.putApp(app)
	}
}

type crowdApp struct {
	*App
	number, replicas, nodes int
	model                   *corev1.Pod
	put                     func(resource string, object runtime.Object)
}

// setTemplate gives a tenth of the apps a zone spread, and a tenth an anti-affinity.
func (a *crowdApp) setTemplate() {
	a.Template.Spec, a.Template.Annotations = *a.model.Spec.DeepCopy(), a.model.Annotations
	a.Template.Labels["tier"], a.Template.Labels["version"] = "backend", "1.0"
	spec := &a.Template.Spec
	spec.Containers[0].Image = "example.com/" + a.Name + ":1.0"
	spec.Containers[0].Resources.Requests = Resources(fmt.Sprint(100+a.number%7*50, "m"), fmt.Sprint(256+a.number%11*128, "Mi"))
	spec.Containers[0].Resources.Limits = Resources("1", "2Gi")
	switch a.number / 7 % 10 {
	case 0:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 2, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: a.Selector()}}
	case 1:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: a.Selector()}},
		}}
	}
}

// putBudget gives a third of the apps one.
func (a *crowdApp) putBudget() {
	if a.number%3 == 0 {
		budget, pods := a.Budget(2), a.wanted()
		budget.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: pods, CurrentHealthy: pods, DesiredHealthy: pods - 2, DisruptionsAllowed: 2}
		a.put("poddisruptionbudgets", budget)
	}
}

func (a *crowdApp) wanted() int32 { return int32(a.replicas) } //nolint:gosec // It is at most 50.

// serial numbers all the pods of a crowd.
func (a *crowdApp) serial(replica int) int { return a.number*a.replicas + replica }

func (a *crowdApp) pod(replica int) *corev1.Pod {
	pod := *a.model
	pod.Namespace, pod.Name = a.Namespace, fmt.Sprint(a.Name, "-", replica)
	pod.Labels, pod.Spec = maps.Clone(a.Template.Labels), *a.Template.Spec.DeepCopy()
	pod.Spec.NodeName = CrowdNode(a.serial(replica) % a.nodes)
	return &pod
}

// podOfOwnSize has a size that no other pod of the crowd has.
func (a *crowdApp) podOfOwnSize(replica int) *corev1.Pod {
	pod, serial := a.pod(replica), a.serial(replica)
	pod.Spec.Containers[0].Resources.Requests = Resources(fmt.Sprint(100+serial%301, "m"), fmt.Sprint(500_000+serial, "Ki"))
	return pod
}

func setController(pod *corev1.Pod, owner metav1.Object, kind schema.GroupVersionKind) {
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
}

func (a *crowdApp) putReplicaSet() {
	set := &appsv1.ReplicaSet{ObjectMeta: a.meta(), Spec: appsv1.ReplicaSetSpec{Replicas: new(a.wanted()), Selector: a.Selector(), Template: a.Template}}
	a.put("replicasets", set)
	a.putBudget()
	for replica := range a.replicas {
		pod := a.pod(replica)
		setController(pod, set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
		a.put("pods", pod)
	}
}

// putAnyKind goes by a number that has no factor in common with the number of teams, so that each team has every kind.
func (a *crowdApp) putAnyKind() {
	switch a.number % 11 {
	case 1:
		a.putStatefulSet()
	case 2:
		a.putJobs()
	case 3:
		for replica := range a.replicas {
			single := *a
			single.App = NewApp(a.Namespace, fmt.Sprint(a.Name, "-part-", replica), "", "")
			single.number, single.replicas = a.serial(replica), 1
			single.setTemplate()
			single.putDeployment()
		}
	default:
		a.putBudget()
		a.putDeployment()
	}
}

func (a *crowdApp) putAssorted() {
	switch a.number % 17 {
	case 1, 2:
		a.putStatefulSet()
	case 3:
		a.putJobs()
	case 4, 5, 6:
		a.putReplicaSet()
	default:
		a.putBudget()
		a.putDeployment()
	}
}

func (a *crowdApp) putDeployment() {
	deployment := a.Deployment(a.wanted())
	a.put("deployments", deployment)
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(a.Name)))[:10]
	a.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	set := &appsv1.ReplicaSet{ObjectMeta: a.meta(), Spec: appsv1.ReplicaSetSpec{Replicas: new(a.wanted()), Selector: a.Selector(), Template: a.Template}}
	set.Name += "-" + hash
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	a.put("replicasets", set)
	for replica := range a.replicas {
		pod := a.pod(replica)
		pod.Name = fmt.Sprintf("%s-%05d", set.Name, replica)
		setController(pod, set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
		a.put("pods", pod)
	}
}

func (a *crowdApp) putBoundReplicaSet() {
	a.model = a.model.DeepCopy()
	a.model.ManagedFields = append(a.model.ManagedFields, metav1.ManagedFieldsEntry{
		Manager: "creator", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`),
	})
	a.putReplicaSet()
}

func (a *crowdApp) putJobs() {
	for replica := range a.replicas {
		pod, uid := a.podOfOwnSize(replica), string(uuid.NewUUID())
		maps.Copy(pod.Labels, labels.Set{batchv1.JobNameLabel: pod.Name, "job-name": pod.Name, batchv1.ControllerUidLabel: uid, "controller-uid": uid})
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		job := &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: pod.Name},
			Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}},
			Status:     batchv1.JobStatus{Active: 1, StartTime: new(metav1.Now())},
		}
		job.Spec.Template.Spec.NodeName = ""
		a.put("jobs", job)
		pod.Name += "-x7k2p"
		setController(pod, job, batchv1.SchemeGroupVersion.WithKind("Job"))
		a.put("pods", pod)
	}
}

func (a *crowdApp) putStatefulSet() {
	set := a.StatefulSet(a.wanted())
	set.Status.UpdateRevision = a.Name + "-5d8f7c9b64"
	a.put("statefulsets", set)
	a.putBudget()
	for replica := range a.replicas {
		pod := a.podOfOwnSize(replica)
		maps.Copy(pod.Labels, labels.Set{
			appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: fmt.Sprint(replica), appsv1.StatefulSetRevisionLabel: set.Status.UpdateRevision,
		})
		setController(pod, set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
		a.putWithDisk(pod, replica)
	}
}

func (a *crowdApp) putVirtualMachines() {
	a.Template.Spec.NodeSelector = labels.Set{corev1.LabelInstanceTypeStable: "m6i.4xlarge"}
	for _, name := range []string{"private", "public", "sockets", "virt-bin-share-dir", "libvirt-runtime", "ephemeral-disks", "container-disks"} {
		a.Template.Spec.Volumes = slices.Insert(a.Template.Spec.Volumes, 0, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	for replica := range a.replicas {
		pod := a.podOfOwnSize(replica)
		machine := &metav1.ObjectMeta{Name: pod.Name, UID: uuid.NewUUID()}
		maps.Copy(pod.Labels, labels.Set{
			"kubevirt.io": "virt-launcher", "kubevirt.io/created-by": string(machine.UID), "kubevirt.io/nodeName": pod.Spec.NodeName, "vm.kubevirt.io/name": machine.Name,
		})
		pod.Name = "virt-launcher-" + machine.Name + "-x7k2p"
		setController(pod, machine, schema.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachineInstance"})
		a.putWithDisk(pod, replica)
	}
}

// putWithDisk names the volume and its attachment as a CSI driver does.
func (a *crowdApp) putWithDisk(pod *corev1.Pod, replica int) {
	zone := fmt.Sprint("zone-", a.serial(replica)%a.nodes%3)
	disk := NewDisk(a.Namespace, fmt.Sprint("data-", a.Name, "-", replica), corev1.LabelTopologyZone, zone)
	disk.Volume.Name = "pvc-" + string(uuid.NewUUID())
	disk.Claim.Spec.VolumeName, disk.Claim.Status.Phase = disk.Volume.Name, corev1.ClaimBound
	attachment := disk.AttachedTo(pod.Spec.NodeName)
	attachment.Name = fmt.Sprintf("csi-%x", sha256.Sum256([]byte(attachment.Name)))
	Claiming(disk.Claim.Name)(&pod.Spec)
	a.put("persistentvolumes", disk.Volume)
	a.put("persistentvolumeclaims", disk.Claim)
	a.put("volumeattachments", attachment)
	a.put("pods", pod)
}
