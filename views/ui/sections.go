package ui

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
)

// Section is a page that the navigation or the search leads to.
type Section struct{ Name, Path string }

// place is an entry of the navigation. It leads to the first of its sections, which share a row of tabs.
type place struct {
	name     string
	sections []Section
}

var places = []place{
	{"Nodes", []Section{{"Nodes", "/"}}},
	{"Workloads", []Section{{"Workloads", "/workloads"}, {"Readiness", "/readiness"}}},
	{"Capacity", []Section{{"Capacity", "/capacity"}}},
	{"Maintenance", []Section{{"Maintenances", "/maintenances"}, {"Drains", "/drains"}, {"Policies", "/policies"}, {"Patching", "/patching"}, {"Freezes", "/freezes"}}},
	{"Timeline", []Section{{"Timeline", "/timeline"}}},
}

// sectionsBeside lists the sections of the place that has one of them.
func sectionsBeside(current string) []Section {
	found, _ := lo.Find(places, func(p place) bool { return hasSection(p.sections, current) })
	return found.sections
}

// moreSections are in the top bar's menu.
func moreSections(ctx context.Context) []Section {
	list := []Section{{"Hosts", "/hosts"}}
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
	list := slices.Concat(lo.FlatMap(places, func(p place, _ int) []Section { return p.sections }), moreSections(ctx), []Section{
		{"Map of the nodes", "/?view=map"}, {"Pools", "/capacity?groupBy=pool"}, {"Which nodes could go", "/capacity/removable"}, {"New maintenance", NewMaintenancePath},
	})
	if May(ctx, access.ManageHosts) {
		list = append(list, Section{"Add a host", "/new-host"}, Section{"Import hosts", "/hosts/import"})
	}
	return list
}

func hasSection(list []Section, name string) bool {
	return slices.ContainsFunc(list, func(s Section) bool { return s.Name == name })
}
