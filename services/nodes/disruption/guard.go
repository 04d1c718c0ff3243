package disruption

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Guard decides whether one more node may be taken out, from the cluster and all work under way. It only reads.
type Guard struct {
	Model   *cluster.Model
	Members Members
	// Draining reports whether a drain runs on a node, which may not be cordoned yet.
	Draining func(node string) bool

	// out and recovering say who has each such node.
	out, recovering map[string][]cluster.Holder
	// fresh are the nodes that were read past the model. One that is gone is nil.
	fresh map[string]*cluster.NodeState
}

// Request asks the guard about one node. The holder is zero for a person.
type Request struct {
	Holder cluster.Holder
	Node   string
	// WaitsForNewNodes lets the last schedulable node go, if an autoscaler manages it.
	WaitsForNewNodes bool
}

// With returns the guard with some reservations, each in place of any earlier one of its holder.
func (g Guard) With(reservations ...Reservation) Guard {
	g.out = withHolders(g.out, reservations, func(r Reservation) []string { return r.Out })
	g.recovering = withHolders(g.recovering, reservations, func(r Reservation) []string { return r.Recovering })
	return g
}

func withHolders(before map[string][]cluster.Holder, reservations []Reservation, nodesOf func(Reservation) []string) map[string][]cluster.Holder {
	after := map[string][]cluster.Holder{}
	for node, holders := range before {
		for _, holder := range holders {
			if !slices.ContainsFunc(reservations, func(r Reservation) bool { return r.Holder == holder }) {
				after[node] = append(after[node], holder)
			}
		}
	}
	for _, r := range reservations {
		for _, node := range nodesOf(r) {
			after[node] = append(after[node], r.Holder)
		}
	}
	return after
}

// Check judges by the model.
func (g Guard) Check(r Request) Objections {
	objections, _ := g.judge(r)
	return objections
}

// CheckFresh reads every node that the answer rests on, since the model may lag behind what
// another replica has just done. read returns nil for a node that doesn't exist.
func (g Guard) CheckFresh(r Request, read func(name string) (*cluster.NodeState, error)) (Objections, error) {
	g.fresh = map[string]*cluster.NodeState{}
	for {
		objections, reliedOn := g.judge(r)
		known := len(g.fresh)
		for _, name := range reliedOn {
			if _, isFresh := g.fresh[name]; isFresh {
				continue
			}
			node, err := read(name)
			if err != nil {
				return Objections{}, err
			}
			g.fresh[name] = node
		}
		if len(g.fresh) == known {
			return objections, nil
		}
	}
}

func (g Guard) node(name string) *cluster.NodeState {
	if node, isFresh := g.fresh[name]; isFresh {
		return node
	}
	if node := g.Model.Node(name); node != nil {
		return node.NodeState
	}
	return nil
}

// judge has no objection for a node that is gone or not Ready: taking that out changes nothing.
func (g Guard) judge(r Request) (objections Objections, reliedOn []string) {
	objections.Node, reliedOn = r.Node, []string{r.Node}
	node := g.node(r.Node)
	if node == nil || !node.Ready() {
		return objections, reliedOn
	}
	objections.Autoscaler = node.Autoscaler()
	getsStandIn := r.WaitsForNewNodes && objections.Autoscaler != ""
	if isCordonedByNoOneElse(node, r.Holder) && !getsStandIn {
		standIn, waitsFor := g.standIn(node, r.Holder)
		if standIn != "" {
			reliedOn = append(reliedOn, standIn)
		} else {
			objections.LastSchedulable, objections.WaitsFor = true, waitsFor
		}
	}
	if !node.ControlPlane() && g.Members.index(node.Name) < 0 {
		return objections, reliedOn
	}
	for _, member := range g.Members {
		if member.Name == node.Name {
			continue
		}
		reliedOn = append(reliedOn, member.Name)
		if peer := g.statusOf(member); peer.State != Available {
			objections.Peers = append(objections.Peers, peer)
		}
	}
	if peers := objections.Peers; len(peers) == 1 && isOtherMaintenance(peers[0].Holder, r.Holder) {
		objections.WaitsFor = peers[0].Holder
	} else if len(peers) > 0 {
		objections.WaitsFor = cluster.Holder{}
	}
	return objections, reliedOn
}

func isOtherMaintenance(holder, own cluster.Holder) bool {
	return holder.Kind == cluster.ByMaintenance && holder != own
}

// isCordonedByNoOneElse reports whether nothing but an automation's own holds keeps a node cordoned.
func isCordonedByNoOneElse(node *cluster.NodeState, own cluster.Holder) bool {
	return !slices.ContainsFunc(node.Holds, func(hold cluster.Hold) bool { return own == cluster.Holder{} || hold.Holder != own })
}

// standIn names another node that can take pods. If there is none, it names a maintenance that will give one back, if any will.
func (g Guard) standIn(node *cluster.NodeState, own cluster.Holder) (name string, waitsFor cluster.Holder) {
	for _, listed := range g.Model.Nodes() {
		other := listed.NodeState
		if read, isFresh := g.fresh[other.Name]; isFresh {
			other = read
		}
		// A tainted node stands in only for another tainted one.
		if other == nil || other.Name == node.Name || tainted(other) && !tainted(node) {
			continue
		}
		holders := g.out[other.Name]
		if len(holders) == 0 && available(other) && !g.Draining(other.Name) {
			return other.Name, cluster.Holder{}
		}
		if len(holders) == 1 && isOtherMaintenance(holders[0], own) {
			waitsFor = holders[0]
		}
	}
	return "", waitsFor
}

// OtherWorkOn names the work other than a holder's own that has a node now. It is empty if there is none.
func (g Guard) OtherWorkOn(node string, own cluster.Holder) string {
	holders := slices.Concat(g.out[node], g.recovering[node])
	if other, found := lo.Find(holders, func(holder cluster.Holder) bool { return holder != own }); found {
		return describeHolder(other)
	}
	if len(holders) == 0 && g.Draining(node) {
		return describeHolder(cluster.Holder{})
	}
	return ""
}

// MemberStatuses lists the members, and where each stands.
func (g Guard) MemberStatuses() (statuses []MemberStatus) {
	for _, member := range g.Members {
		statuses = append(statuses, g.statusOf(member))
	}
	return statuses
}

func (g Guard) statusOf(member Member) MemberStatus {
	status := MemberStatus{Member: member, State: Available}
	holders := slices.Concat(g.out[member.Name], g.recovering[member.Name])
	switch node := g.node(member.Name); {
	case node == nil || !node.ControlPlane():
		status.State = Missing
	case len(holders) > 0:
		status.State, status.Holder = TakenOut, holders[0]
	case g.Draining(member.Name):
		status.State = TakenOut
	case !node.Ready():
		status.State = NotReady
	case node.BeingRemoved():
		status.State = BeingRemoved
	case node.Cordoned():
		status.State = Cordoned
	case g.LacksStaticPods(member.Name):
		status.State = StaticPodsDown
	}
	return status
}

// LacksStaticPods reports whether a node is a member with a static pod that is not Ready. Its kubelet can be Ready while its etcd is down.
func (g Guard) LacksStaticPods(name string) bool {
	node := g.Model.Node(name)
	return node != nil && node.ControlPlane() && len(node.UnreadyStaticPods()) > 0
}

// Unavailable reports whether a node is cordoned, not Ready or being removed, or is a deleted member that none has replaced.
func (g Guard) Unavailable(name string) bool {
	if node := g.node(name); node != nil {
		return !available(node)
	}
	return g.Members.index(name) >= 0
}

func available(node *cluster.NodeState) bool {
	return node.Ready() && !node.Cordoned() && !node.BeingRemoved()
}

// tainted reports whether a node keeps pods without tolerations off, for more than a moment.
func tainted(node *cluster.NodeState) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !IsLifecycleTaint(t)
	})
}

// IsLifecycleTaint reports whether a taint mirrors a cordon or a lack of readiness. The node controller lifts it a moment after the cause is gone.
func IsLifecycleTaint(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeUnschedulable || taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
}
