package ui

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
)

// section is a page that the navigation or the search leads to.
type section struct{ Name, Path string }

var hostsSection = section{"Hosts", "/hosts"}

// mainSections stand in the top bar.
func mainSections(ctx context.Context) []section {
	list := []section{{"Nodes", "/"}, {"Capacity", "/capacity"}, {"Workloads", "/workloads"}, {"Readiness", "/readiness"}, {"Timeline", "/timeline"}, {"Drains", "/drains"}, {"Maintenance", "/maintenances"}}
	if FrameOf(ctx).HasHosts {
		list = append(list, hostsSection)
	}
	return list
}

// moreSections are in the top bar's menu.
func moreSections(ctx context.Context) (list []section) {
	if !FrameOf(ctx).HasHosts {
		list = append(list, hostsSection)
	}
	if May(ctx, access.ReadAudit) {
		list = append(list, section{"Audit", "/audit"})
	}
	if May(ctx, access.ManageLinks) {
		list = append(list, section{"Embeds", "/embeds"})
	}
	return list
}

// SearchablePages adds the pages that are reached from other pages.
func SearchablePages(ctx context.Context) []section {
	list := slices.Concat(mainSections(ctx), moreSections(ctx), []section{
		{"Map of the nodes", "/?view=map"}, {"Pools", "/capacity?groupBy=pool"}, {"Which nodes could go", "/capacity/removable"}, {"New maintenance", NewMaintenancePath},
	})
	if May(ctx, access.ManageHosts) {
		list = append(list, section{"Add a host", "/new-host"}, section{"Import hosts", "/hosts/import"})
	}
	return list
}

func hasSection(list []section, name string) bool {
	return slices.ContainsFunc(list, func(s section) bool { return s.Name == name })
}
