package cli

import (
	"fmt"
	"strings"
)

// This file has what people type out of habit from kubectl.

// nodeName also takes what "kubectl get nodes -o name" prints.
func nodeName(argument string) string { return strings.TrimPrefix(argument, "node/") }

// fromKubectl respells what kubectl's parser takes and kong doesn't.
func fromKubectl(args []string) (respelled []string) {
	for i, arg := range args {
		switch {
		case i > 0 && args[i-1] == "--grace-period" && strings.HasPrefix(arg, "-"):
			respelled[len(respelled)-1] += "=" + arg
		case strings.HasPrefix(arg, "-o="), strings.HasPrefix(arg, "-n="):
			respelled = append(respelled, strings.SplitN(arg, "=", 2)...)
		default:
			respelled = append(respelled, arg)
		}
	}
	return respelled
}

const nameOneNode = "name one node, or start a maintenance for several"

// unsupportedFlags are kubectl's, each with what to do without it.
var unsupportedFlags = map[string]string{
	"--selector":                     nameOneNode,
	"-l":                             nameOneNode,
	"--dry-run":                      `use "nodeyard plan"`,
	"--skip-wait-for-delete-timeout": "a drain succeeds only once its pods have stopped, so set --timeout",
	"--chunk-size":                   "leave it out",
	"--delete-local-data":            "use --delete-emptydir-data",
	"--as":                           "put the user into a context of the kubeconfig",
	"--as-group":                     "put the group into a context of the kubeconfig",
	"--request-timeout":              "leave it out",
	"--namespace":                    "use --pod-selector",
	"-n":                             "use --pod-selector",
	"--cluster":                      "use --context",
	"--user":                         "use --context",
}

// checkKubectlFlags is for arguments that could not be parsed.
func checkKubectlFlags(args []string) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if advice, found := unsupportedFlags[name]; found && (args[0] == "drain" || args[0] == "plan") {
			return fmt.Errorf("kubectl's %s is not supported: %s", name, advice)
		}
	}
	return nil
}
