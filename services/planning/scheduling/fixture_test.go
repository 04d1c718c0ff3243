package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

const (
	zone = corev1.LabelTopologyZone
	host = corev1.LabelHostname
)

// fixture is a model with the nodes a, in zone 1, and b, in zone 2. Node a is the one to drain.
type fixture struct{ *cluster.Model }

func newFixture() fixture {
	f := fixture{cluster.NewModel()}
	f.node("a", "1")
	f.node("b", "2")
	return f
}

func (f fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(f.Model, objects...) }

// node adds or replaces a node with 4 CPUs.
func (f fixture) node(name, inZone string, edits ...func(*corev1.Node)) {
	node := lab.Machine{Name: name, CPU: "4", Memory: "8Gi", Labels: labels.Set{zone: inZone}}.Node()
	for _, edit := range edits {
		edit(node)
	}
	f.put(node)
}

func (f fixture) run(app *lab.App, nodes ...string) []*cluster.Pod {
	_, pods := clustertest.PutReplicaSet(f.Model, app.Pod(), nodes...)
	return pods
}

// disk adds the bound claim "data", whose volume attaches to the nodes with a label.
func (f fixture) disk(label, value string) lab.Disk {
	disk := lab.NewDisk("shop", "data", label, value)
	disk.Claim.Status.Phase = corev1.ClaimBound
	f.put(disk.Volume, disk.Claim)
	return disk
}

// drain removes a node and its pods, and returns the simulation of their replacements.
func drain(snapshot *Snapshot, name string) *Simulation {
	node := snapshot.Node(name)
	snapshot.RemoveNodes(node)
	snapshot.RemovePods(node.Pods...)
	return snapshot.Simulate(node.Pods)
}

type specEdit = func(*corev1.PodSpec)

func app(name, cpu string, edits ...specEdit) *lab.App {
	return lab.NewApp("shop", name, cpu, "").With(edits...)
}

func web(edits ...specEdit) *lab.App { return app("web", "1", edits...) }

func termsFor(name, topologyKey string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{LabelSelector: app(name, "").Selector(), TopologyKey: topologyKey}}
}

func affinityTo(name, topologyKey string) specEdit {
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termsFor(name, topologyKey)}}
	}
}

func antiAffinityTo(name, topologyKey string) specEdit {
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termsFor(name, topologyKey)}}
	}
}

// spreadOver spreads the app web, with a maxSkew of 1.
func spreadOver(topologyKey string, taints corev1.NodeInclusionPolicy) specEdit {
	return func(spec *corev1.PodSpec) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: topologyKey, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: web().Selector(), NodeTaintsPolicy: &taints,
		}}
	}
}

func hostPort(protocol corev1.Protocol, address string) specEdit {
	return func(spec *corev1.PodSpec) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 53, HostPort: 53, Protocol: protocol, HostIP: address}}
	}
}

func priority(value int32) specEdit { return func(spec *corev1.PodSpec) { spec.Priority = &value } }
