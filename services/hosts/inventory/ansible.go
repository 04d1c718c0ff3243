package inventory

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// maxMentions counts each host, group and variable as often as it is named, also by a range or an alias.
const maxMentions = 1_000_000

var errTooManyMentions = tooLarge("The inventory names hosts, groups and variables more than 1,000,000 times, with its ranges and aliases written out.")

// ansible gathers an inventory's hosts and groups, from either of its formats.
type ansible struct {
	*File
	hosts  map[string]*ansibleHost
	groups map[string]*ansibleGroup
	// hostOrder and groupOrder are as in the file.
	hostOrder  []*ansibleHost
	groupOrder []*ansibleGroup
	mentions   int
}

type ansibleHost struct {
	// entry is its place in File.Entries.
	entry int
	// own are the variables beside its name, in any group. They win over the inherited ones of its groups.
	own, inherited addresses
}

type variable struct {
	name, value string
	line        int
}

// addressVariables are the variables that are read. The first one that a host has, short of the last, is its internal IP.
var addressVariables = [...]string{"internal_ip", "ip", "ansible_host", "ansible_ssh_host", "external_ip"}

// addresses is parallel to addressVariables. A variable that is not set is nil.
type addresses [len(addressVariables)]*variable

func newAnsible(file *File) *ansible {
	return &ansible{File: file, hosts: map[string]*ansibleHost{}, groups: map[string]*ansibleGroup{}}
}

func (a *ansible) mention(times int) error {
	a.mentions += times
	if a.mentions > maxMentions {
		return errTooManyMentions
	}
	return nil
}

// setVariable keeps the last value of each variable, as Ansible does.
func (a *ansible) setVariable(in *addresses, v *variable) {
	at := slices.Index(addressVariables[:], v.name)
	if at < 0 {
		a.ignore(Variable, v.name, v.line, notAField)
		return
	}
	if earlier := in[at]; earlier != nil && earlier.value != v.value {
		a.ignore(Variable, v.name, earlier.line, "It is set again later, and Ansible takes the last value.")
	}
	in[at] = v
}

var (
	// A port follows a name or a bracketed IPv6 address. A bare IPv6 address has none.
	withPort      = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):\d+$`)
	likeAnAddress = regexp.MustCompile(`^[\d.]+$|:`)
)

// addHosts records the hosts of a pattern.
func (a *ansible) addHosts(groupName, pattern string, line int, variables []variable) error {
	if len(pattern) > maxPatternBytes {
		return a.addBadLine(line, "The name is too long.")
	}
	if parts := withPort.FindStringSubmatch(pattern); parts != nil {
		pattern = parts[1]
		a.ignore(Variable, "ansible_port", line, notAField)
	}
	if address, err := netip.ParseAddr(strings.Trim(pattern, "[]")); err == nil {
		pattern = address.String()
	}
	names, err := expand(pattern)
	if errors.Is(err, ErrTooMany) {
		return err
	}
	if err != nil {
		return a.add(Entry{Line: line, Err: err})
	}
	if err := a.mention(len(names) * (1 + len(variables))); err != nil {
		return err
	}
	group, err := a.group(groupName, line)
	if err != nil {
		return err
	}
	for _, name := range names {
		host, err := a.host(name, line)
		if err != nil {
			return err
		}
		group.hosts = append(group.hosts, host)
		for _, v := range variables {
			a.setVariable(&host.own, &v)
		}
	}
	return nil
}

func (a *ansible) host(name string, line int) (*ansibleHost, error) {
	draft := Draft{Name: name}
	if address, err := netip.ParseAddr(name); err == nil {
		draft.InternalIP = &name
		draft.Name = strings.ReplaceAll(address.StringExpanded(), ":", "-")
	}
	if host := a.hosts[NormalName(draft.Name)]; host != nil {
		return host, nil
	}
	host := &ansibleHost{entry: len(a.Entries)}
	a.hosts[NormalName(draft.Name)] = host
	a.hostOrder = append(a.hostOrder, host)
	return host, a.add(Entry{Draft: draft, Line: line})
}

// finish gives each host its roles and addresses, once all of its groups are known.
func (a *ansible) finish() error {
	if err := a.inheritVariables(); err != nil {
		return err
	}
	for _, host := range a.hostOrder {
		a.setAddresses(host)
	}
	return a.setRoles()
}

func (a *ansible) setAddresses(host *ansibleHost) {
	entry := &a.Entries[host.entry]
	var internal *variable
	for at, v := range host.own {
		if inherited := host.inherited[at]; v == nil {
			v = inherited
		} else if inherited != nil && inherited.value != v.value {
			a.ignore(Variable, v.name, inherited.line, "The host's own value wins over its group's.")
		}
		switch {
		case v == nil || v.value == "":
			continue
		case v.name == "external_ip":
			entry.ExternalIP = &v.value
		case internal == nil:
			internal = v
		case v.value != internal.value:
			a.ignore(Variable, v.name, v.line, "The host's "+internal.name+" comes first.")
		}
	}
	if internal == nil {
		return
	}
	if !likeAnAddress.MatchString(internal.value) || strings.Contains(internal.value, "{{") {
		a.ignore(Variable, internal.name, internal.line, "It is a name or a template, and no IP address.")
		return
	}
	entry.InternalIP = &internal.value
}
