package drain

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// UnusedVolumes lists the volumes that are attached to a node though no running pod on it uses them.
func UnusedVolumes(model *cluster.Model, node *cluster.Node) (unused []string) {
	inUse := sets.New[string]()
	for _, pod := range node.Pods {
		for _, name := range pod.ClaimNames() {
			if claim := model.Claim(pod.Namespace, name); claim != nil && !pod.Finished() {
				inUse.Insert(claim.Volume)
			}
		}
	}
	for _, attachment := range model.AttachmentsOn(node.Name) {
		if attachment.Attached && !inUse.Has(attachment.Volume) {
			unused = append(unused, attachment.Volume)
		}
	}
	return unused
}

func (s *step) observeVolumes(node *cluster.Node) {
	unused := UnusedVolumes(s.observed.model, node)
	if s.state.anyRemains() {
		s.state.VolumesSince = time.Time{}
	} else if s.state.VolumesSince.IsZero() {
		s.state.VolumesSince = s.now
	}
	if slices.Equal(unused, s.state.Volumes) {
		return
	}
	s.state.Volumes = unused
	if len(unused) == 0 {
		s.addEvent(msgDetached)
	} else {
		s.addEvent(stillAttached(unused))
	}
}

func stillAttached(volumes []string) phrase.Message {
	return msgStillAttached.With(phrase.Private(phrase.List(volumes, ", ")), phrase.Number(len(volumes)))
}

func (s *step) awaitsVolumes() bool {
	return len(s.state.Volumes) > 0 && s.now.Sub(s.state.VolumesSince) < s.observed.config.VolumeWait && !s.overdue()
}
