package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/maintenance"
)

// Paths that the middleware and the sign-in must know.
const (
	EmbedPrefix      = "/embed/"
	OIDCCallbackPath = "/login/oidc/callback"
)

// Routes is the table of pages.
func (p *Pages) Routes() []route.Route {
	const get, post = http.MethodGet, http.MethodPost
	public := func(method, path string, handle echo.HandlerFunc) route.Route {
		return route.Route{Method: method, Path: path, Auth: auth.None, WholeServer: true, Handle: handle}
	}
	page := func(method, path string, handle echo.HandlerFunc) route.Route {
		return route.Route{Method: method, Path: path, Auth: auth.User, Handle: handle}
	}
	sharedPage := func(path string, handle echo.HandlerFunc) route.Route {
		return route.Route{Method: get, Path: path, Auth: auth.User, SharedRender: true, Handle: handle}
	}
	preview := func(path string, handle echo.HandlerFunc) route.Route {
		return route.Route{Method: get, Path: path, Auth: auth.User, Costly: route.Always, Handle: handle}
	}
	previewed := func(path string, preview, act echo.HandlerFunc) route.Route {
		return route.Route{Method: post, Path: path, Auth: auth.User, Costly: route.DryRuns, Handle: previewOr(preview, act)}
	}
	return []route.Route{
		public(get, "/login", p.loginForm),
		public(post, "/login", p.login),
		public(get, "/login/oidc", p.beginOIDC),
		public(get, OIDCCallbackPath, p.finishOIDC),
		public(post, "/logout", p.logout),
		page(get, "/caller", p.caller),
		{Method: get, Path: route.ClustersPath, Auth: auth.User, WholeServer: true, Costly: route.Searches, Handle: p.clusters},

		{Method: get, Path: EmbedPrefix + ":token", Auth: auth.EmbedLink, SharedRender: true, Handle: p.embed},

		preview("/search", p.search),
		sharedPage("/", p.nodeList),
		page(get, "/nodes/:name", p.node),
		page(post, "/nodes/:name/cordon", p.cordon),
		page(post, "/nodes/:name/uncordon", p.uncordon),
		page(post, "/nodes/:name/out-of-service", p.markOutOfService),
		page(post, "/nodes/:name/return-to-service", p.returnToService),
		page(get, "/nodes/:name/evict", p.confirmEvict),
		page(post, "/nodes/:name/evict", p.evict),
		preview("/nodes/:name/drain", p.confirmDrain),
		previewed("/nodes/:name/drain", p.confirmDrain, p.startDrain),
		page(get, "/edit", p.confirmEdit),
		page(post, "/edit", p.edit),
		preview("/plan", p.plan),

		page(get, "/drains", p.drainList),
		page(get, "/drains/:id", p.drain),
		page(post, "/drains/:id/cancel", p.cancelDrain),
		page(post, "/drains/:id/resume", p.resumeDrain),
		page(post, "/drains/:id/evict-protected", p.evictProtected),

		page(get, "/maintenances", p.maintenanceList),
		preview("/maintenances/new", p.previewMaintenance),
		previewed("/maintenances/new", p.previewMaintenance, p.startMaintenance),
		page(get, "/maintenances/:id", p.maintenance),
		page(get, "/maintenances/:id/edit", p.maintenanceEditForm),
		page(post, "/maintenances/:id/edit", p.editMaintenance),
		page(get, "/maintenances/:id/nodes/:name/output", p.actionOutput),
		page(post, "/maintenances/:id/pause", p.commandMaintenance(maintenance.Pause)),
		page(post, "/maintenances/:id/resume", p.commandMaintenance(maintenance.Resume)),
		page(post, "/maintenances/:id/cancel", p.commandMaintenance(maintenance.Cancel)),
		page(post, "/maintenances/:id/nodes/:name/confirm", p.commandMaintenance(maintenance.ConfirmWork)),
		page(post, "/maintenances/:id/nodes/:name/retry", p.commandMaintenance(maintenance.Retry)),
		page(post, "/maintenances/:id/nodes/:name/skip", p.commandMaintenance(maintenance.Skip)),
		page(post, "/maintenances/:id/nodes/:name/proceed", p.commandMaintenance(maintenance.Proceed)),
		page(post, "/control-plane/:name/forget", p.forgetMember),
		page(post, "/marks/:id/clear", p.clearMarks),

		page(get, "/policies", p.policyList),
		preview("/new-policy", p.previewPolicy),
		previewed("/new-policy", p.previewPolicy, p.savePolicy),
		page(get, "/policies/:name", p.policy),
		preview("/policies/:name/edit", p.policyEditForm),
		previewed("/policies/:name/edit", p.previewPolicy, p.savePolicy),
		page(post, "/policies/:name/delete", p.deletePolicy),
		page(post, "/policies/:name/resume", p.resumePolicy),
		page(get, "/freezes", p.freezeList),
		page(post, "/freezes", p.createFreeze),
		page(post, "/freezes/:id/lift", p.liftFreeze),
		preview("/patching", p.patching),

		sharedPage("/hosts", p.hostList),
		page(get, "/new-host", p.hostForm),
		page(post, "/new-host", p.saveHost),
		page(get, "/hosts/import", p.importForm),
		{Method: post, Path: "/hosts/import", Auth: auth.User, Import: true, Costly: route.DryRuns, Handle: p.importHosts},
		page(post, "/hosts/adopt", p.adoptNodes),
		page(get, "/hosts/:name", p.host),
		page(get, "/hosts/:name/edit", p.hostForm),
		page(post, "/hosts/:name/edit", p.saveHost),
		page(post, "/hosts/:name/delete", p.deleteHost),
		page(post, "/hosts/:name/token", p.issueToken),
		page(post, "/hosts/:name/revoke-token", p.revokeToken),
		preview("/hosts/:name/down", p.confirmDown),
		previewed("/hosts/:name/down", p.confirmDown, p.takeHostDown),
		page(post, "/hosts/:name/up", p.bringHostUp),
		page(post, "/hosts/:name/resume", p.resumeTransition),
		page(post, "/hosts/:name/cancel", p.cancelTransition),
		page(get, "/hosts/:name/onboard", p.onboardForm),
		page(post, "/hosts/:name/onboard", p.startOnboarding),
		page(get, "/hosts/:name/onboarding", p.onboarding),
		page(post, "/hosts/:name/onboarding/approve", p.approveOnboarding),
		page(post, "/hosts/:name/onboarding/cancel", p.cancelOnboarding),
		page(post, "/hosts/:name/forget-key", p.forgetHostKey),

		{Method: get, Path: "/capacity", Auth: auth.User, SharedRender: true, Costly: route.WhatIfs, Handle: p.capacity},
		preview("/capacity/removable", p.removable),
		sharedPage("/readiness", p.readiness),
		{Method: get, Path: "/workloads", Auth: auth.User, SharedRender: true, Costly: route.Always, Handle: p.workloads},
		{Method: get, Path: "/workloads/:namespace/:kind/:name", Auth: auth.User, SharedRender: true, Costly: route.Always, Handle: p.workload},
		sharedPage("/timeline", p.timeline),
		{Method: get, Path: "/audit", Auth: auth.User, Costly: route.Searches, Handle: p.auditLog},
		preview("/embeds", p.embedList),
		previewed("/embeds", p.embedList, p.createEmbed),
		page(post, "/embeds/:id/revoke", p.revokeEmbed),
	}
}
