package ui

import (
	"strings"

	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// fieldLabels are the pages' names for the fields of requests.
var fieldLabels = func() map[string]string {
	labels := map[string]string{
		"maxUnavailable": "Nodes out at a time", "notBefore": "Earliest start", "since": "Since", "until": "Until", "targetVersion": "Upgrading to",
		"soakSeconds": "Soak time", "returnTimeoutSeconds": "Time to return", "excludeFromLoadBalancersSeconds": "Off load balancers first, for",
	}
	for _, option := range rules.AllOptions {
		labels[option.Name] = option.Label
	}
	return labels
}()

// WithLabels words an error for a page. Those of the API begin with the name of the field that is wrong.
func WithLabels(message string) string {
	name, rest, _ := strings.Cut(message, " must ")
	if label := fieldLabels[name]; label != "" {
		return "“" + label + "” must " + strings.Replace(rest, "after until", "after “Until”", 1)
	}
	return message
}
