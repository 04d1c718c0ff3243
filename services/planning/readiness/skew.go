package readiness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

var kubernetesVersion = regexp.MustCompile(`^v?1\.(0|[1-9]\d{0,2})(\.\d{1,4}([-+][\w.+-]{1,60})?)?$`)

// ParseTarget reads the version to which the control plane will be upgraded. It is nil for an empty text.
func ParseTarget(text string) (*version.Version, error) {
	if text == "" {
		return nil, nil
	}
	if !kubernetesVersion.MatchString(text) {
		return nil, fault.New(fault.Invalid, "bad-parameter", "The target version must be one of Kubernetes, such as 1.35, not %q.", phrase.Clip(text, 64))
	}
	return version.ParseGeneric(text)
}

// Skew gives a row for each minor version of kubelet that the target's API server would not support. The server's version may be nil.
func Skew(nodes []*cluster.Node, server, target *version.Version, now time.Time) (rows []Row, warnings []string) {
	byMinor := map[uint][]string{}
	var unknown []string
	for _, node := range nodes {
		if node.Kubelet == nil {
			unknown = append(unknown, node.Name)
		} else {
			byMinor[node.Kubelet.Minor()] = append(byMinor[node.Kubelet.Minor()], node.Name)
		}
	}
	for _, minor := range slices.Sorted(maps.Keys(byMinor)) {
		if row, outside := skewRow(minor, target.Minor()); outside {
			row.Nodes, row.Since = byMinor[minor], now
			rows = append(rows, row)
		}
	}
	if len(unknown) > 0 {
		warnings = append(warnings, "The kubelet's version is unknown on "+phrase.List(unknown, ", ")+".")
	}
	if server != nil && target.Minor() > server.Minor()+1 {
		warnings = append(warnings, fmt.Sprintf("The control plane runs 1.%d, and can't skip a minor version. Its next one is 1.%d.", server.Minor(), server.Minor()+1))
	}
	return rows, warnings
}

func skewRow(kubelet, target uint) (Row, bool) {
	row := Row{Code: KubeletSkew, Severity: Blocks}
	switch {
	case kubelet > target:
		row.Title = "Kubelet too new"
		row.Message = fmt.Sprintf("Kubelet 1.%d is newer than 1.%d, and no kubelet may be newer than its API server.", kubelet, target)
		row.Fix.Advice = fmt.Sprintf("Choose 1.%d or later as the target, or replace these nodes with older ones.", kubelet)
	case target-kubelet > cluster.MaxKubeletSkew(kubelet):
		oldest := kubelet
		for target-oldest > cluster.MaxKubeletSkew(oldest) {
			oldest++
		}
		row.Title = "Kubelet too old"
		row.Message = fmt.Sprintf("Kubelet 1.%d would be %d minor versions behind 1.%d, and %d are allowed.", kubelet, target-kubelet, target, cluster.MaxKubeletSkew(kubelet))
		row.Fix.Advice = fmt.Sprintf("Upgrade these nodes to 1.%d or later, before the control plane goes to 1.%d.", oldest, target)
	}
	return row, row.Title != ""
}
