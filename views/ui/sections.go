package ui

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
)

// Section is a page that the navigation or the search leads to.
type Section struct{ Name, Path string }

var hostsSection = Section{"Hosts", "/hosts"}

// MaintenanceSections are the pages under Maintenance.
var MaintenanceSections = []Section{{"Maintenances", "/maintenances"}, {"Policies", "/policies"}, {"Patching", "/patching"}, {"Freezes", "/freezes"}}

// mainSections stand in the top bar.
func mainSections(ctx context.Context) []Section {
	list := []Section{{"Nodes", "/"}, {"Capacity", "/capacity"}, {"Workloads", "/workloads"}, {"Readiness", "/readiness"}, {"Timeline", "/timeline"}, {"Drains", "/drains"}, {"Maintenance", "/maintenances"}}
	if FrameOf(ctx).HasHosts {
		list = append(list, hostsSection)
	}
	return list
}

// moreSections are in the top bar's menu.
func moreSections(ctx context.Context) (list []Section) {
	if !FrameOf(ctx).HasHosts {
		list = append(list, hostsSection)
	}
	if May(ctx, access.ReadAudit) {
		list = append(list, Section{"Audit", "/audit"})
	}
	if May(ctx, access.ManageLinks) {
		list = append(list, Section{"Embeds", "/embeds"})
	}
	return list
}

// SearchablePages adds the pages that are reached from other pages.
func SearchablePages(ctx context.Context) []Section {
	list := slices.Concat(mainSections(ctx), moreSections(ctx), []Section{
		{"Map of the nodes", "/?view=map"}, {"Pools", "/capacity?groupBy=pool"}, {"Which nodes could go", "/capacity/removable"}, {"New maintenance", NewMaintenancePath},
	}, MaintenanceSections[1:])
	if May(ctx, access.ManageHosts) {
		list = append(list, Section{"Add a host", "/new-host"}, Section{"Import hosts", "/hosts/import"})
	}
	return list
}

func hasSection(list []Section, name string) bool {
	return slices.ContainsFunc(list, func(s Section) bool { return s.Name == name })
}
