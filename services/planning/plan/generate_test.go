package plan_test

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

const (
	zoneKey = corev1.LabelTopologyZone
	hostKey = corev1.LabelHostname
	gpu     = "example.com/gpu"
)

// generator fills a pool with random nodes and workloads. The real scheduler places them.
type generator struct {
	*labtest.Pool
	*bench
	random *rand.Rand
	// apps and their workloads are in the order of their making; objects are the rest.
	apps      []*lab.App
	workloads []*workload
	objects   []runtime.Object
	// fewRuns makes Jobs and run-once pods rare, since each keeps its node from being removed.
	fewRuns bool
	// poweredOff names the node whose kubelet is silent, if there is one.
	poweredOff string
}

// trait gives an app one of the scheduler's required rules.
type trait func(g *generator, spec *corev1.PodSpec, self *lab.App)

var traits = []trait{
	func(*generator, *corev1.PodSpec, *lab.App) {},
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.Containers[0].Resources.Requests = lab.Resources(pick(g, "1500m", "2", "3"), "")
	},
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.Containers[0].Resources.Requests = lab.Resources("", pick(g, "5Gi", "6Gi", "10Gi"))
	},
	func(_ *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
	},
	func(_ *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.InitContainers = []corev1.Container{lab.Container("init", "2", "")}
	},
	func(_ *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	},
	func(_ *generator, spec *corev1.PodSpec, _ *lab.App) { spec.NodeSelector["disk"] = "ssd" },
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		affinityOf(spec).NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: lab.NodesWith(zoneKey, g.zone())}
	},
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: pick[int32](g, 80, 81), Protocol: pick(g, corev1.ProtocolTCP, corev1.ProtocolUDP)}}
	},
	func(g *generator, spec *corev1.PodSpec, self *lab.App) {
		withAntiAffinity(spec, self, pick(g, hostKey, zoneKey))
	},
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		withAntiAffinity(spec, pick(g, g.apps...), pick(g, hostKey, zoneKey))
	},
	func(g *generator, spec *corev1.PodSpec, _ *lab.App) {
		withAffinity(spec, pick(g, g.apps...), pick(g, hostKey, zoneKey))
	},
	func(g *generator, spec *corev1.PodSpec, self *lab.App) {
		for _, key := range pick(g, []string{zoneKey}, []string{zoneKey}, []string{hostKey}, []string{zoneKey, hostKey}) {
			constraint := spreadOver(pick(g, self, self, self, pick(g, g.apps...)), key)
			constraint.MaxSkew = pick[int32](g, 1, 1, 2)
			constraint.MinDomains = pick(g, nil, nil, nil, new(int32(3)))
			constraint.NodeTaintsPolicy = pick(g, nil, new(corev1.NodeInclusionPolicyHonor))
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
		}
	},
	func(g *generator, spec *corev1.PodSpec, self *lab.App) {
		reach := pick(g, [2]string{zoneKey, g.zone()}, [2]string{zoneKey, g.zone()}, [2]string{hostKey, pick(g, g.Nodes...)})
		disk := lab.NewDisk(g.Name, self.Name, reach[0], reach[1])
		g.objects = append(g.objects, disk.Volume, disk.Claim)
		lab.Claiming(self.Name)(spec)
	},
}

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func (g *generator) zone() string { return pick(g, "a", "b", "c") }

func affinityOf(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	return spec.Affinity
}

func withAntiAffinity(spec *corev1.PodSpec, other *lab.App, key string) {
	affinityOf(spec).PodAntiAffinity = &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: other.Selector(), TopologyKey: key}},
	}
}

func withAffinity(spec *corev1.PodSpec, other *lab.App, key string) {
	affinityOf(spec).PodAffinity = &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: other.Selector(), TopologyKey: key}},
	}
}

func spreadOver(app *lab.App, key string) corev1.TopologySpreadConstraint {
	return corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app.Selector()}
}

func (g *generator) addNodes() {
	count, cpus, memories, slots := 5+g.random.IntN(4), []string{"8", "16"}, []string{"32Gi", "64Gi"}, []int64{110}
	// One cluster in four is starved, so that pods compete for its last room.
	if g.chance(25) {
		count, cpus, memories, slots = 3+g.random.IntN(4), []string{"2", "4", "8"}, []string{"8Gi", "16Gi"}, []int64{3, 110, 110}
	}
	for range count {
		machine := lab.Machine{
			CPU: pick(g, cpus...), Memory: pick(g, memories...), Pods: pick(g, slots...),
			Labels: labels.Set{zoneKey: g.zone(), "disk": pick(g, "ssd", "hdd")},
		}
		if g.chance(40) {
			machine.Extended = corev1.ResourceList{gpu: resource.MustParse(pick(g, "2", "4"))}
		}
		if g.chance(15) {
			machine.Taints = []corev1.Taint{{Key: "dedicated", Effect: pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)}}
		}
		g.Machine(machine)
	}
}

func (g *generator) addWorkloads() {
	var replicas []int32
	for i := range 5 + g.random.IntN(5) {
		app := g.Sized(fmt.Sprint("app", i), pick(g, "100m", "250m", "500m"), pick(g, "256Mi", "1Gi"))
		g.apps = append(g.apps, app)
		for range pick(g, 1, 1, 2) {
			pick(g, traits...)(g, &app.Template.Spec, app)
			if spec := app.Template.Spec; len(spec.Volumes)+len(spec.TopologySpreadConstraints) > 0 {
				break // Neither may be given twice.
			}
		}
		replicas = append(replicas, 1+g.random.Int32N(4))
	}
	for i, app := range g.apps {
		g.workloads = append(g.workloads, g.newWorkload(app, replicas[i]))
	}
}
