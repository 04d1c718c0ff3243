package maintenance

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/drain"
)

// Rebooted reports whether the node was in another boot afterwards. It is not known until both have been seen.
func (n *Node) Rebooted() (rebooted, known bool) {
	known = n.Before.BootID != "" && n.After.BootID != ""
	return known && n.Before.BootID != n.After.BootID, known
}

// AsExpected reports whether the node had what is expected when it was last checked. It is not known if nothing is expected, or before the check.
func (m *Maintenance) AsExpected(n *Node) (met, known bool) {
	if n.Is(Complied) && !m.Expect.IsZero() {
		return len(m.Expect.Mismatches(n.Before)) == 0, true
	}
	known = !m.Expect.IsZero() && !n.After.IsZero()
	return known && len(m.Expect.Mismatches(n.After)) == 0, known
}

// Finished is when the node was done or skipped, or zero.
func (n *Node) Finished() time.Time {
	if !n.finished() {
		return time.Time{}
	}
	return n.Since
}

// Sheet is the report as CSV, a row for each node. Drains has the nodes' latest drains.
func (m *Maintenance) Sheet(drains map[string]*drain.Summary) []byte {
	rows := [][]string{{
		"node", "zone", "state", "taken", "finished", "as expected", "rebooted",
		"kernel before", "kernel after", "OS before", "OS after", "kubelet before", "kubelet after", "boot ID before", "boot ID after", "drain", "message",
		"failures", "waivers", "replaced by", "headline",
	}}
	headline := m.Headline().String()
	for _, n := range m.Queue() {
		drained := lo.FromPtr(drains[n.Name]).Headline
		rows = append(rows, []string{
			n.Name, n.Zone, string(n.State()), textfile.TimeCell(n.Taken), textfile.TimeCell(n.Finished()), boolCell(m.AsExpected(n)), boolCell(n.Rebooted()),
			n.Before.KernelVersion, n.After.KernelVersion, n.Before.OSImage, n.After.OSImage, n.Before.KubeletVersion, n.After.KubeletVersion,
			n.Before.BootID, n.After.BootID, cmp.Or(n.Harm, drained).String(), n.Message.String(),
			n.describeFailures(), n.describeWaivers(), lo.FromPtr(n.Deletion).Replacement, headline,
		})
	}
	return textfile.Sheet(rows)
}

// AllFailures has the present one last.
func (n *Node) AllFailures() []PastFailure {
	all := *n
	all.keepFailure()
	return all.Failures
}

func (n *Node) describeFailures() string {
	return strings.Join(lo.Map(n.AllFailures(), func(f PastFailure, _ int) string {
		return strings.TrimSpace(fmt.Sprintf("%s failed. %s", f.Step, f.Message))
	}), " ")
}

func (n *Node) describeWaivers() string {
	return strings.Join(lo.Map(n.Waivers, func(w Waiver, _ int) string { return fmt.Sprintf("%s by %s", w.Step, cmp.Or(w.By, "someone")) }), ", ")
}

func boolCell(value, known bool) string {
	if !known {
		return ""
	}
	return strconv.FormatBool(value)
}
