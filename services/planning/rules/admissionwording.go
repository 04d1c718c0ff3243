package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// TerminatingNamespace goes with NotAdmitted.
type TerminatingNamespace struct{}

// MissingPriorityClass goes with NotAdmitted and MayNotBeReplaced, as the next three do. The name is from the pod's own spec.
type MissingPriorityClass struct{ Name string }

// PodSecurityViolation lists the failed checks in Pod Security's words.
type PodSecurityViolation struct {
	Level, Checks string
	// Injected is true if the template passes, and only the running pod fails.
	Injected bool
}

// QuotaRequires is a quota of the pod's namespace that counts an amount which a container doesn't state.
type QuotaRequires struct {
	Quota              string
	Entry              corev1.ResourceName
	DefaultsUnreadable bool
}

// QuotaExceeded is a quota of the pod's namespace with too little left. Left allows for the evicted pods' shares.
type QuotaExceeded struct {
	Quota        string
	Limit        cluster.QuotaLimit
	Needed, Left int64
	Surges       bool
	// Contested is true if controllers already lack pods that would take some of it.
	Contested bool
}

// UncheckedAdmission goes with Unreadable.
type UncheckedAdmission struct{ Resources []cluster.Resource }

func notMadeAgain(f Finding, because string) string {
	if f.Code == NotAdmitted {
		return "It is not made again: " + because + "."
	}
	return "It may not be made again: " + because + "."
}

func (TerminatingNamespace) message(f Finding) string {
	return notMadeAgain(f, "its namespace is being deleted. The drain waits for that to remove it")
}

func (a MissingPriorityClass) message(f Finding) string {
	return notMadeAgain(f, "its PriorityClass "+a.Name+" no longer exists")
}

func (a PodSecurityViolation) message(f Finding) string {
	enforces := fmt.Sprintf("its namespace enforces Pod Security level %s", a.Level)
	if a.Injected {
		return notMadeAgain(f, fmt.Sprintf("%s. Its template meets that, but what admission added to this pod doesn't (%s)", enforces, a.Checks))
	}
	return notMadeAgain(f, fmt.Sprintf("%s, which it doesn't meet (%s). Only an exemption or a mutating webhook would let it in", enforces, a.Checks))
}

func (a QuotaRequires) message(f Finding) string {
	because := fmt.Sprintf("quota %s requires every container to state %s, and one doesn't", a.Quota, a.Entry)
	if a.DefaultsUnreadable {
		because += fmt.Sprintf(". A default would do, but Nodeyard may not list %s", cluster.LimitRanges)
	}
	return notMadeAgain(f, because)
}

func (a QuotaExceeded) message(f Finding) string {
	amount := func(value int64) string { return allocation.Format(a.Limit.Resource, value) }
	when := "once the evicted pods are gone"
	if a.Surges {
		when = "while this pod runs until its replacement is Ready"
	}
	because := fmt.Sprintf("quota %s has %s of %s left in %s %s, and a new pod needs %s", a.Quota, amount(a.Left), amount(a.Limit.Hard), a.Limit.Name, when, amount(a.Needed))
	if a.Needed <= a.Left {
		because += ". That is too little for all the replacements"
		if a.Contested {
			because += ", and the pods that are missing already"
		}
	}
	return notMadeAgain(f, because)
}

func (a UncheckedAdmission) message(Finding) string {
	names := make([]string, len(a.Resources))
	for i, resource := range a.Resources {
		names[i] = string(resource)
	}
	return fmt.Sprintf("Nodeyard may not list %s, so it can't tell whether they admit the replacements.", strings.Join(names, " or "))
}
