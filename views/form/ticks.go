package form

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/ui"
)

// A tick is a checkbox that gives consent. It has the name of the API's option, and as its value the UIDs of what is listed beside it.

const (
	deletePodsTick    = "deletePods"
	despiteFreezeTick = "despiteFreeze"
)

// tickedLosses are those that the form of a drain has a tick for, the gravest first.
var tickedLosses = []rules.Loss{
	rules.LossForcedOut, rules.LossUnmanaged, rules.LossEmptyDir, rules.LossProtection,
	rules.LossWork, rules.LossNotMadeAgain, rules.LossPending,
}

func tickName(loss rules.Loss) string {
	switch loss {
	case rules.LossDeleted:
		return deletePodsTick
	case rules.LossFreeze:
		return despiteFreezeTick
	default:
		return loss.Option()
	}
}

// ReadTicks reads the consent that a form gives for some losses.
func ReadTicks(form url.Values, losses ...rules.Loss) (consent rules.Consent) {
	for _, loss := range losses {
		objects := rules.SplitUIDs(strings.Join(form[tickName(loss)], " "))
		consent = consent.With(loss, slices.DeleteFunc(objects, func(object types.UID) bool { return object == rules.AnyPod })...)
	}
	return consent
}

// WithoutConsent returns a link's fields without those that accept a loss or a leak.
func WithoutConsent(link url.Values) url.Values {
	values := url.Values{}
	maps.Copy(values, link)
	values.Del("hideTenants")
	values.Del("alertGate")
	values.Del("ignoreAlert")
	values.Del("ignoreAlerts")
	values.Del("standingEmptyDir")
	for _, option := range rules.AllOptions {
		if option.IsConsent() {
			values.Del(option.Name)
		}
	}
	return values
}

// ConsentForm is what the ticks of a form are drawn from.
type ConsentForm struct {
	Losses rules.Losses
	Ticked rules.Consent
	// Acts is set for someone who can send the form.
	Acts bool
	// InMaintenance is set if the pods are on nodes whose turn is still to come.
	InMaintenance bool
	// Name is what has to be typed to force pods out.
	Name string
}

// lossTick is the tick for one kind of loss.
type lossTick struct {
	Loss    rules.Loss
	Pods    []*cluster.Pod
	Objects []types.UID
	// Checked is set only if the box was ticked for all of these.
	Checked, Required bool
}

func (t lossTick) value() string { return rules.JoinUIDs(t.Objects) }

func (f ConsentForm) ticks() (ticks []lossTick) {
	for _, kind := range tickedLosses {
		losses := f.Losses.Of(kind)
		if len(losses) == 0 || f.InMaintenance && kind == rules.LossForcedOut {
			continue
		}
		objects := losses.Consent()[kind]
		ticks = append(ticks, lossTick{
			Loss: kind, Pods: losses.Pods(), Objects: objects,
			Checked: f.Ticked.Names(kind, objects...), Required: f.Acts && (kind.IsInherent() || !f.InMaintenance),
		})
	}
	return ticks
}

func (f ConsentForm) describe(t lossTick) string {
	pods := phrase.Count(len(t.Pods), "pod")
	switch t.Loss {
	case rules.LossForcedOut:
		return "Force out " + pods + " that may still run"
	case rules.LossUnmanaged:
		return "Remove " + pods + " that nothing will start again"
	case rules.LossEmptyDir:
		if f.InMaintenance {
			return "Delete the emptyDir data of " + pods + " and of their workloads' later pods"
		}
		return "Delete the emptyDir data of " + pods
	case rules.LossProtection:
		return "Evict " + phrase.Count(len(t.Pods), "protected pod") + " without waiting"
	case rules.LossWork:
		return "Go ahead, though the work of " + pods + " is lost"
	case rules.LossNotMadeAgain:
		return "Go ahead, though " + pods + " will not be made again"
	default:
		return "Go ahead, though " + pods + " may stay Pending"
	}
}

// freezesOver picks those that the caller could override, and that may stop the removal of the pods.
func freezesOver(ctx context.Context, pods []*cluster.Pod) freeze.Set {
	return lo.Filter(ui.FrameOf(ctx).OverridableFreezes, func(f freeze.Freeze, _ int) bool {
		return f.Namespace == "" || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Namespace == f.Namespace })
	})
}

func deletedPods(deletions []nodes.PodDeletion) []*cluster.Pod {
	return lo.Map(deletions, func(d nodes.PodDeletion, _ int) *cluster.Pod { return d.Pod })
}

func deletedUIDs(deletions []nodes.PodDeletion) string {
	uids := make([]types.UID, len(deletions))
	for i, deletion := range deletions {
		uids[i] = deletion.UID
	}
	return rules.JoinUIDs(uids)
}

func digest(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }
