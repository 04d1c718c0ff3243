package scheduling

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func anyPod(*cluster.Pod) bool { return true }

// randomCluster has nodes of 4 CPUs that are filled to a varying degree, and apps with every rule that the proof takes.
func randomCluster(random *rand.Rand) fixture {
	f := newFixture()
	names := []string{"a", "b"}
	for i := range 6 + random.IntN(14) {
		names = append(names, fmt.Sprint("n", i))
		f.node(names[i+2], fmt.Sprint(1+i%3))
	}
	rules := []specEdit{
		func(*corev1.PodSpec) {}, antiAffinityTo("web", host), antiAffinityTo("app1", host), antiAffinityTo("app2", zone), hostPort(corev1.ProtocolTCP, ""),
		spreadOver(host, corev1.NodeInclusionPolicyIgnore), spreadOver(zone, corev1.NodeInclusionPolicyIgnore), spreadOver(zone, corev1.NodeInclusionPolicyHonor),
	}
	for i := range 4 + random.IntN(2*len(names)) {
		name := fmt.Sprint("app", i)
		if i == 0 {
			name = "web"
		}
		next := app(name, fmt.Sprint(100*(1+random.IntN(15)), "m"), rules[max(random.IntN(3*len(rules))-2*len(rules), 0)])
		next.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(random.Int64N(2<<30), resource.BinarySI)
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		f.run(next, names[:1+random.IntN(3)]...)
	}
	return f
}

// placeBadly puts all pods but one where they leave least room for that one, and reports whether it still finds a node.
func placeBadly(random *rand.Rand, s *Simulation, victim *replicaGroup) bool {
	last := slices.Index(s.groupOf, victim)
	for _, i := range random.Perm(len(s.groupOf)) {
		own, theirs := s.newFilter(s.groupOf[i], pessimistic), s.newFilter(victim, pessimistic)
		var worst *nodeInfo
		harm := func(node *nodeInfo) int64 {
			if theirs.reject(node).rejected() {
				return -1 << 40
			}
			return random.Int64N(500) - s.snapshot.free(node, corev1.ResourceCPU, pessimistic)
		}
		for _, node := range s.snapshot.nodes {
			if i != last && !own.reject(node).rejected() && (worst == nil || harm(node) > harm(worst)) {
				worst = node
			}
		}
		if worst != nil {
			change := s.snapshot.editNode(worst)
			change.placed, change.placedRequests = append(change.placed, own.pod), change.placedRequests.Plus(own.pod.requests)
			s.snapshot.placements = append(s.snapshot.placements, placement{own.pod, []*nodeInfo{worst}})
		}
	}
	f := s.newFilter(victim, pessimistic)
	return slices.ContainsFunc(s.snapshot.nodes, func(node *nodeInfo) bool { return !f.reject(node).rejected() })
}

func TestNoPlacementStrandsAPodThatHasAmpleRoom(t *testing.T) {
	proved, stranded := 0, 0
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		snapshot := NewSnapshot(randomCluster(random).Model)
		headroom := snapshot.NewHeadroom(anyPod, true)
		r := headroom.newRemoval(snapshot.Nodes()[:random.IntN(4)])
		for _, o := range headroom.outages {
			pods := slices.Concat(slices.DeleteFunc(slices.Clone(o.pods), r.simulation.snapshot.removedPods.Has), r.pods)
			if len(pods) == 0 {
				continue
			}
			victim := random.IntN(len(pods))
			simulation := lose(r.simulation.snapshot, o, pods)
			switch ample, fits := r.hasRoom(headroom.groupOf[pods[victim]], o.kind), placeBadly(random, simulation, simulation.groupOf[victim]); {
			case ample && !fits:
				t.Errorf("seed %d: %s has ample room, but is stranded without %+v", seed, pods[victim].Name, o.Outage)
			case ample:
				proved++
			case !fits:
				stranded++
			}
		}
	}
	if proved < 200 || stranded < 30 {
		t.Errorf("the sample proves little: %d had ample room, and %d were stranded", proved, stranded)
	}
}

func TestAPlanOfManyNodesIsProvedWhereRoomIsAmple(t *testing.T) {
	const nodes, leaving, podsEach = 400, 60, 20
	f := newFixture()
	for i := range nodes {
		f.node(fmt.Sprint("n", i), "1")
		for j := range podsEach {
			f.run(app(fmt.Sprint("app", i, "x", j), "100m"), fmt.Sprint("n", i))
		}
	}
	snapshot := NewSnapshot(f.Model)
	simulation := snapshot.NewHeadroom(anyPod, false).newRemoval(snapshot.Nodes()[2 : 2+leaving]).simulation
	if !simulation.Prove() || len(simulation.Results()) != leaving*podsEach {
		t.Errorf("not all of %d pods are proved to fit", len(simulation.Results()))
	}
}
