package cluster

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// allContexts stands for every context of the kubeconfig, with the current one first.
const allContexts = "*"

// Contexts is the clusters that the flags name.
type Contexts struct {
	// Target holds the settings of all clusters. Its Context, if set, comes first, and its Name is for the first.
	Target
	Names         []string `name:"contexts" group:"Cluster" placeholder:"NAME" help:"Serve several clusters: contexts of the kubeconfig, in-cluster, or * for all others, which are then read-only. Addresses that name no cluster mean --context, or else the first."`
	ReadOnlyNames []string `name:"read-only-contexts" group:"Cluster" placeholder:"NAME" help:"Those of them in which to change nothing."`
}

// Targets lists the clusters. With no Names there is one, found as kubectl does.
func (c Contexts) Targets() ([]Target, error) {
	if len(c.Names) == 0 && len(c.ReadOnlyNames) == 0 {
		return []Target{c.Target}, nil
	}
	if len(c.Names) == 0 {
		return nil, fault.BadFlag("--read-only-contexts needs --contexts. For one cluster, use --read-only.")
	}
	file, err := loadingRules(c.Kubeconfig).Load()
	if err != nil {
		return nil, errBadKubeconfig(err)
	}
	known := slices.Sorted(maps.Keys(file.Contexts))
	names := c.expand(file.CurrentContext, known)
	if len(names) == 0 {
		return nil, fault.BadFlag("--contexts names no context, or the kubeconfig has none.")
	}
	for _, name := range c.ReadOnlyNames {
		if name = strings.TrimSpace(name); name != allContexts && !slices.Contains(names, name) {
			return nil, fault.BadFlag("--read-only-contexts names %q, which is not among --contexts.", name)
		}
	}
	targets := make([]Target, len(names))
	for i, name := range names {
		exists := slices.Contains(known, name)
		switch {
		case !exists && name != InClusterContext:
			return nil, fault.BadFlag("The kubeconfig has no context %q. It has: %s.", name, phrase.List(known, ", "))
		case exists && file.Clusters[file.Contexts[name].Cluster] == nil:
			// In a pod, client-go would use the pod's own cluster instead.
			return nil, fault.BadFlag("The context %q names the cluster %q, which the kubeconfig lacks.", name, file.Contexts[name].Cluster)
		case exists && name == InClusterContext && os.Getenv("KUBERNETES_SERVICE_HOST") != "":
			return nil, fault.BadFlag("In a pod, %s means the pod's own cluster. Rename that context in the kubeconfig.", name)
		case name == "." || name == "..":
			return nil, fault.BadFlag("A context named %q can't be part of an address. Rename it.", name)
		}
		targets[i] = Target{Kubeconfig: c.Kubeconfig, Context: name, InCluster: !exists, ReadOnly: c.isReadOnly(name, i == 0)}
	}
	targets[0].Name = c.Name
	return targets, nil
}

// isReadOnly also holds for a context that only * brings in, since a kubeconfig gains contexts that nobody chose to serve.
func (c Contexts) isReadOnly(name string, isHome bool) bool {
	lists := func(names []string, wanted string) bool {
		return slices.ContainsFunc(names, func(listed string) bool { return strings.TrimSpace(listed) == wanted })
	}
	chosen := isHome || lists(c.Names, name)
	return c.ReadOnly || !chosen || lists(c.ReadOnlyNames, name) || lists(c.ReadOnlyNames, allContexts)
}

// expand has each name once.
func (c Contexts) expand(current string, known []string) (names []string) {
	add := func(name string) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(c.Context)
	for _, name := range c.Names {
		if name = strings.TrimSpace(name); name != allContexts {
			add(name)
			continue
		}
		if slices.Contains(known, current) {
			add(current)
		}
		for _, other := range known {
			add(other)
		}
	}
	return names
}
