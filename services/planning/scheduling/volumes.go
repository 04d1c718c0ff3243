package scheduling

import (
	"slices"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// volumesOf returns the volumes that confine a pod, and a Reason if the reach of one is unknown.
func (x *index) volumesOf(pod *cluster.Pod) (volumes []*cluster.Volume, unknown Reason) {
	for _, name := range pod.Claims {
		var volume *cluster.Volume
		if claim := x.model.Claim(pod.Namespace, name); claim != nil && !claim.Deleting {
			volume = x.model.Volume(claim.Volume)
		}
		switch {
		case !x.model.Readable(cluster.Claims) || !x.model.Readable(cluster.Volumes) || !x.model.Readable(cluster.CSINodes):
			unknown = Reason{Cause: VolumesUnreadable}
		case volume == nil:
			unknown = Reason{Cause: UnboundClaim, Name: name}
		case volume.Zoned:
			unknown = Reason{Cause: ZoneLabelledVolume, Name: volume.Name}
		default:
			volumes = append(volumes, volume)
		}
	}
	return volumes, unknown
}

// reach remembers which nodes a volume's affinity has been matched against, and which of them it selects.
type reach struct{ known, selected nodeSet }

func (x *index) canAttach(volume *cluster.Volume, node *nodeInfo) bool {
	if volume.Affinity == nil {
		return true
	}
	// The volumes of a zone share one affinity, and each local volume has its own.
	if volume.Local {
		return matchesNode(volume.Affinity, node)
	}
	r := x.reaches[volume.Affinity]
	if r == nil {
		r = &reach{}
		x.reaches[volume.Affinity] = r
	}
	if !r.known.has(node) {
		r.known.add(node)
		if matchesNode(volume.Affinity, node) {
			r.selected.add(node)
		}
	}
	return r.selected.has(node)
}

func matchesNode(affinity *nodeaffinity.LazyErrorNodeSelector, node *nodeInfo) bool {
	// The scheduler too treats an error as a mismatch.
	matches, _ := affinity.Match(node.NodeState.Node)
	return matches
}

// localVolumeOf returns a volume that no node but the old pod's can reach, or nil.
func (x *index) localVolumeOf(group *replicaGroup) *cluster.Volume {
	for _, volume := range group.volumes {
		reachesFromElsewhere := func(node *nodeInfo) bool { return node.Name != group.members[0].old.Node && x.canAttach(volume, node) }
		if volume.Local && !slices.ContainsFunc(x.nodes, reachesFromElsewhere) {
			return volume
		}
	}
	return nil
}

// mayRefuseVolumes reports whether a node lacks a driver that the old pod's node has, or may reach that driver's limit.
// It assumes that all the simulation's claims and so many more come to this node,
// and that every claim is a volume of the same driver. It can only overcount.
func (s *Simulation) mayRefuseVolumes(group *replicaGroup, node *nodeInfo, more int) bool {
	for _, volume := range group.volumes {
		if !s.snapshot.model.HasDriver(node.Name, volume.Driver) && s.snapshot.model.HasDriver(group.members[0].old.Node, volume.Driver) {
			return true
		}
		limit, limited := s.snapshot.model.VolumeLimit(node.Name, volume.Driver)
		if !limited {
			continue
		}
		mounted := 0
		for _, pod := range node.Pods {
			mounted += len(pod.ClaimNames())
		}
		attached := max(mounted, len(s.snapshot.model.AttachmentsOn(node.Name)))
		if attached+s.snapshot.changeOf(node).placedClaims+s.claims+more > limit {
			return true
		}
	}
	return false
}
