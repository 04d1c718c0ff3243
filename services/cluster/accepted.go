package cluster

import (
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// AcceptPrefix and a finding's code make the annotation by which a team accepts that finding in the readiness report. Its value is the reason.
const AcceptPrefix = "accept.nodeyard.io/"

const maxAcceptanceReason = 300

// Accepted has a line for each accepted finding: its code, a space and the reason. It is a string so that like objects share it.
type Accepted string

// acceptedBy leaves out an annotation without a reason.
func acceptedBy(annotations map[string]string) Accepted {
	var lines []string
	for key, value := range annotations {
		if code, isOne := strings.CutPrefix(key, AcceptPrefix); isOne && strings.TrimSpace(value) != "" {
			lines = append(lines, code+" "+phrase.Clip(strings.Join(strings.Fields(value), " "), maxAcceptanceReason))
		}
	}
	slices.Sort(lines)
	return Accepted(allocation.Intern(strings.Join(lines, "\n")))
}

// Reason is empty unless the finding is accepted.
func (a Accepted) Reason(code string) string {
	for line := range strings.SplitSeq(string(a), "\n") {
		if reason, isIt := strings.CutPrefix(line, code+" "); isIt {
			return reason
		}
	}
	return ""
}
