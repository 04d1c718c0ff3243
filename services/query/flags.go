package query

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

const (
	// oldCordonAge is the age at which a cordon is flagged.
	oldCordonAge = 7 * 24 * time.Hour
)

// Flag is a warning about a node that still runs.
type Flag struct {
	Code    string `json:"code"`
	Short   string `json:"-"`
	Message string `json:"message"`
	Severe  bool   `json:"severe"`
}

// ProblemFlags flags the kubelet's pressures, and what a problem detector reports.
func (r Row) ProblemFlags() (flags []Flag) {
	for _, c := range r.Problems {
		title := cluster.ProblemTitle(c)
		flags = append(flags, Flag{Code: string(c.Type), Short: title, Message: cmp.Or(c.Message, title), Severe: true})
	}
	return flags
}

// Lifecycle flags the work on the node that its conditions announce, whichever tool has set them.
func (r Row) Lifecycle() (flags []Flag) {
	for i := range r.Status.Conditions {
		c := &r.Status.Conditions[i]
		at := slices.IndexFunc(cluster.LifecycleConditions, func(known cluster.LifecycleCondition) bool { return known.Type == c.Type })
		if at >= 0 && c.Status == corev1.ConditionTrue {
			title := cluster.LifecycleConditions[at].Title
			flags = append(flags, Flag{Code: string(c.Type), Short: title, Message: cmp.Or(c.Message, c.Reason, title)})
		}
	}
	return flags
}

// Removal flags a node that is being deleted, or whose taint says that an autoscaler or its cloud will take it away, or may.
func (r Row) Removal() []Flag {
	switch taint := neighbours.FindRemovalTaint(r.Spec.Taints...); {
	case r.DeletionTimestamp != nil && r.Remover() == nil:
		return []Flag{{Code: "AboutToBeRemoved", Short: "About to be removed", Severe: true, Message: "Its Node is being deleted."}}
	case taint == nil:
		return nil
	case taint.Tentative:
		return []Flag{{Code: "MayBeRemoved", Short: "May be removed", Message: taint.Program.Title + " may soon remove it: it has the taint " + taint.Key + "."}}
	default:
		return []Flag{{Code: "AboutToBeRemoved", Short: "About to be removed", Severe: true, Message: taint.Program.Title + " is taking it out of the cluster: it has the taint " + taint.Key + "."}}
	}
}

// Skew flags a kubelet of another minor version than the API server.
func (r Row) Skew() []Flag {
	server := r.serverVersion
	if server == nil || r.Kubelet == nil || server.Minor() == r.Kubelet.Minor() {
		return nil
	}
	flag := Flag{Code: "VersionSkew", Short: "ahead", Severe: true}
	if server.Minor() > r.Kubelet.Minor() {
		behind := server.Minor() - r.Kubelet.Minor()
		flag.Short = fmt.Sprint(behind, " behind")
		flag.Severe = behind > cluster.MaxKubeletSkew(r.Kubelet.Minor())
	}
	flag.Message = fmt.Sprintf("The kubelet is 1.%d and the API server 1.%d.", r.Kubelet.Minor(), server.Minor())
	if flag.Severe {
		flag.Message += " Kubernetes doesn't support that."
	}
	return []Flag{flag}
}

// CordonedSince is the start of the oldest hold, or zero.
func (r Row) CordonedSince() (since time.Time) {
	for _, hold := range r.Holds {
		if !hold.Since.IsZero() && (since.IsZero() || hold.Since.Before(since)) {
			since = hold.Since
		}
	}
	return since
}

// HasOldCordon reports whether the node has been cordoned for long.
func (r Row) HasOldCordon() bool {
	since := r.CordonedSince()
	return !since.IsZero() && time.Since(since) > oldCordonAge
}

// Flags lists all of the node's warnings.
func (r Row) Flags() []Flag {
	flags := slices.Concat(r.ProblemFlags(), r.Removal(), r.Lifecycle(), r.Skew())
	if r.HasOldCordon() {
		flags = append(flags, Flag{Code: "OldCordon", Short: "Old cordon", Message: "It has been cordoned for over a week."})
	}
	return flags
}
