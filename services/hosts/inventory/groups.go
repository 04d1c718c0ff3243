package inventory

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const maxGroups = 50_000

// installerGroups are what the installers of Kubernetes call the hosts of a role, in the singular.
var installerGroups = map[Role][]string{
	Compute: {"worker", "worker_node", "kube_node", "kube_worker", "k8s_node", "k8s_worker", "k3s_agent", "rke2_agent"},
	Manage: {
		"master", "master_node", "control_plane", "controlplane", "kube_master", "kube_control_plane",
		"k8s_master", "k8s_control_plane", "k3s_server", "rke2_server",
	},
}

type ansibleGroup struct {
	name      string
	line      int
	hosts     []*ansibleHost
	children  []*ansibleGroup
	variables addresses
}

func (a *ansible) group(name string, line int) (*ansibleGroup, error) {
	if group := a.groups[NormalName(name)]; group != nil {
		return group, nil
	}
	if len(a.groups) == maxGroups {
		return nil, tooLarge("line %d: An inventory has at most 50,000 groups.", line)
	}
	group := &ansibleGroup{name: NormalName(name), line: line}
	a.groups[group.name] = group
	a.groupOrder = append(a.groupOrder, group)
	return group, nil
}

// addGroup records a group. The parent is empty, or has been added before.
func (a *ansible) addGroup(parent, name string, line int) error {
	group, err := a.group(name, line)
	if err != nil {
		return err
	}
	if above := a.groups[NormalName(parent)]; above != nil {
		above.children = append(above.children, group)
	}
	return a.mention(1)
}

// addGroupVariable is for a group that has been added.
func (a *ansible) addGroupVariable(group string, v variable) error {
	a.setVariable(&a.groups[NormalName(group)].variables, &v)
	return a.mention(1)
}

// within returns the hosts of some groups and of all groups below them, and those groups.
func (a *ansible) within(queue ...*ansibleGroup) (sets.Set[*ansibleHost], sets.Set[*ansibleGroup], error) {
	hosts, groups := sets.New[*ansibleHost](), sets.New[*ansibleGroup]()
	for ; len(queue) > 0; queue = queue[1:] {
		group := queue[0]
		if groups.Has(group) {
			continue
		}
		members := group.hosts
		if group.name == "all" {
			members = a.hostOrder
		}
		groups.Insert(group)
		hosts.Insert(members...)
		queue = append(queue, group.children...)
		if err := a.mention(len(members) + len(group.children)); err != nil {
			return nil, nil, err
		}
	}
	return hosts, groups, nil
}

// inheritVariables passes a group's addresses on if it has one host, since no two hosts can share an address.
func (a *ansible) inheritVariables() error {
	for _, group := range a.groupOrder {
		if group.variables == (addresses{}) {
			continue
		}
		hosts, _, err := a.within(group)
		if err != nil {
			return err
		}
		for at, v := range group.variables {
			if v != nil && len(hosts) == 1 {
				a.inherit(hosts.UnsortedList()[0], at, v)
			} else if v != nil {
				a.ignore(Variable, v.name, v.line, "A group's address is read only if the group has exactly one host.")
			}
		}
	}
	return nil
}

func (a *ansible) inherit(host *ansibleHost, at int, v *variable) {
	entry := &a.Entries[host.entry]
	if other := host.inherited[at]; other != nil && other.value != v.value && host.own[at] == nil {
		entry.Err = Invalid("Two groups of %s set %s, on lines %d and %d. Set it on the host itself.", phrase.Clip(entry.Name, 64), v.name, other.line, v.line)
	}
	host.inherited[at] = v
}

// setRoles gives each host the roles that its groups, or the groups above them, are named for.
// An installer's groups know nothing of the other roles, so they only add theirs.
func (a *ansible) setRoles() error {
	used := sets.New[*ansibleGroup]()
	for _, role := range Roles {
		named, namedGroups, err := a.within(a.groupsNamed(string(role))...)
		if err != nil {
			return err
		}
		installed, installedGroups, err := a.within(a.groupsNamed(installerGroups[role]...)...)
		if err != nil {
			return err
		}
		for host := range named {
			a.Entries[host.entry].Roles = append(a.Entries[host.entry].Roles, role)
		}
		for host := range installed {
			a.Entries[host.entry].AddedRoles = append(a.Entries[host.entry].AddedRoles, role)
		}
		used = used.Union(namedGroups).Union(installedGroups)
	}
	for _, group := range a.groupOrder {
		if !used.Has(group) && len(group.hosts) > 0 && group.name != "all" && group.name != "ungrouped" {
			a.ignore(Group, group.name, group.line, "Its name stands for no role. Its hosts are imported.")
		}
	}
	return nil
}

// groupsNamed also takes a plural, and '-' for '_'.
func (a *ansible) groupsNamed(names ...string) (found []*ansibleGroup) {
	for _, group := range a.groupOrder {
		if slices.Contains(names, strings.TrimSuffix(strings.ReplaceAll(group.name, "-", "_"), "s")) {
			found = append(found, group)
		}
	}
	return found
}
