package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Claim is a PersistentVolumeClaim.
type Claim struct {
	// Volume is empty until the claim is bound.
	Volume   string
	Deleting bool
	// Shared is true if two nodes can mount it at once.
	Shared bool
}

// Volume is a PersistentVolume.
type Volume struct {
	Name string
	// Claim is namespace/name, or empty.
	Claim string
	// Driver is the CSI driver, or empty.
	Driver string
	// Affinity selects the nodes that can reach it; nil means all.
	Affinity *nodeaffinity.LazyErrorNodeSelector
	// Local is true if Affinity names nodes, not zones or regions.
	Local bool
	// LocalTo has the label values by which it does.
	LocalTo []string
	// HostPath is true for a folder of whichever node its pod runs on.
	HostPath bool
	// Zoned is true if it is confined by the old zone labels instead.
	Zoned bool
}

// ClaimNamespace is empty for a volume that has no claim.
func (v *Volume) ClaimNamespace() string {
	namespace, _, _ := strings.Cut(v.Claim, "/")
	return namespace
}

// Attachment is a VolumeAttachment.
type Attachment struct {
	Volume string
	// Attached is false until the driver has attached the volume, and again once it has detached it.
	Attached bool
}

// VolumeLimits has each CSI driver of a node, and how many of its volumes the node can attach.
type VolumeLimits map[string]int

const noVolumeLimit = -1

// Claim returns a claim, or nil.
func (r *relatedObjects) Claim(namespace, name string) *Claim { return r.claims.get(namespace, name) }

// Volume returns a volume, or nil.
func (r *relatedObjects) Volume(name string) *Volume { return r.volumes.get("", name) }

// Volumes returns all volumes, by name. Don't change the slice.
func (r *relatedObjects) Volumes() []*Volume { return r.volumes.group("") }

// AttachmentsOn returns a node's VolumeAttachments, attached or not.
func (r *relatedObjects) AttachmentsOn(node string) []*Attachment { return r.attachments.group(node) }

// VolumeLimit returns how many of a driver's volumes a node can attach, if it has a limit.
func (r *relatedObjects) VolumeLimit(node, driver string) (limit int, limited bool) {
	if limits := r.csiNodes.get("", node); limits != nil {
		limit, limited = (*limits)[driver]
	}
	return limit, limited && limit != noVolumeLimit
}

// HasDriver reports whether a CSI driver has registered on a node.
func (r *relatedObjects) HasDriver(node, driver string) bool {
	_, registered := ptr.Deref(r.csiNodes.get("", node), nil)[driver]
	return registered
}

func newClaim(c *corev1.PersistentVolumeClaim) *Claim {
	claim := &Claim{
		Deleting: c.DeletionTimestamp != nil,
		Shared:   slices.Contains(c.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(c.Spec.AccessModes, corev1.ReadOnlyMany),
	}
	if c.Status.Phase == corev1.ClaimBound {
		claim.Volume = c.Spec.VolumeName
	}
	return claim
}

func (m *Model) newVolume(v *corev1.PersistentVolume) *Volume {
	volume := &Volume{Name: v.Name}
	if ref := v.Spec.ClaimRef; ref != nil {
		volume.Claim = ref.Namespace + "/" + ref.Name
	}
	if v.Spec.CSI != nil {
		volume.Driver = allocation.Intern(v.Spec.CSI.Driver)
	}
	if v.Spec.NodeAffinity != nil && v.Spec.NodeAffinity.Required != nil {
		required := v.Spec.NodeAffinity.Required
		volume.Affinity = m.volumeAffinities.get(encoded(required), func() *nodeaffinity.LazyErrorNodeSelector {
			return nodeaffinity.NewLazyErrorNodeSelector(required)
		})
		volume.Local = slices.ContainsFunc(required.NodeSelectorTerms, selectsByNode)
		if volume.Local {
			volume.LocalTo = selectedValues(required)
		}
		return volume
	}
	volume.HostPath = v.Spec.HostPath != nil
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion} {
		volume.Zoned = volume.Zoned || v.Labels[key] != ""
	}
	return volume
}

// Storage drivers choose their own topology keys, but agree on these words.
func selectsByNode(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return !strings.Contains(r.Key, "zone") && !strings.Contains(r.Key, "region")
	})
}

func selectedValues(selector *corev1.NodeSelector) (values []string) {
	for _, term := range selector.NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			values = append(values, requirement.Values...)
		}
	}
	return values
}

func newAttachment(a *storagev1.VolumeAttachment) *Attachment {
	attachment := &Attachment{Volume: a.Name, Attached: a.Status.Attached}
	if name := a.Spec.Source.PersistentVolumeName; name != nil {
		attachment.Volume = *name
	}
	return attachment
}

func newVolumeLimits(node *storagev1.CSINode) *VolumeLimits {
	limits := VolumeLimits{}
	for _, driver := range node.Spec.Drivers {
		limits[driver.Name] = noVolumeLimit
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return &limits
}
