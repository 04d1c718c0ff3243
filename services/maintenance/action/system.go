package action

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// withoutShell are words in the OS images of systems that have no shell on the host, which every action needs.
var withoutShell = []string{"Talos", "Bottlerocket"}

// CheckSystem refuses a node on which no action can run.
func CheckSystem(node *corev1.Node) error {
	info := &node.Status.NodeInfo
	switch {
	case info.OperatingSystem != "" && info.OperatingSystem != string(corev1.Linux):
		return fmt.Errorf("%s runs %s, and actions need Linux", node.Name, info.OperatingSystem)
	case slices.ContainsFunc(withoutShell, func(system string) bool { return strings.Contains(info.OSImage, system) }):
		return fmt.Errorf("%s runs %s, which has no shell for an action", node.Name, info.OSImage)
	}
	return nil
}
