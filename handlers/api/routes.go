package api

import (
	"net/http"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/query"
)

const prefix = "/api/v1"

var (
	// Only the export of nodes has columns to choose.
	nodeFilters      = lo.Without(params.Names[query.NodeQuery](), "columns")
	hostFilters      = params.Names[hosts.Query]()
	readinessFilters = params.Names[query.ReadinessQuery]()
	patchingFilters  = params.Names[query.PatchingQuery]()
)

// operations is the one table of the API: the router and the OpenAPI document are both made from it.
// An operation requires auth.User and answers 200 unless its line says otherwise.
func (a *API) operations() []operation {
	const post, put, patch, remove = http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	return []operation{
		list("/clusters", "List the server's clusters", a.listClusters).ofWholeServer(),
		socket(a.Sockets, "/clusters/live", "A websocket that says when to read that list again", a.streamClusterChanges).ofWholeServer(),
		list("/search", "Find nodes and workloads in every cluster", a.search).withQuery("q").ofWholeServer().costlyIf(route.Always),
		read("/cluster", "Sum the matching nodes", a.getCluster).withQuery(nodeFilters...),
		list("/nodes", "List nodes", a.listNodes).withQuery(nodeFilters...),
		read("/nodes.csv", "Export nodes", a.exportNodes).withQuery(params.Names[query.NodeQuery]()...).costlyIf(route.Always),
		read("/nodes/{name}", "Get a node with its pods", a.getNode),
		list("/nodes/{name}/events", "List a node's Events", a.listEvents),
		read("/nodes/{name}/history", "Get a node's last hour, day, week or month", a.getHistory).withQuery("range"),
		read("/nodes/{name}/labels", "Get a node's labels", a.getLabels),
		write(patch, "/nodes/{name}/labels", "Set labels, and remove those that are null", a.patchLabels).deletingPods(),
		write(put, "/nodes/{name}/labels", "Replace the labels that the system doesn't own", a.putLabels).deletingPods(),
		read("/nodes/{name}/taints", "Get a node's taints", a.getTaints),
		writeOrPreview(put, "/nodes/{name}/taints", "Replace the taints that the system doesn't own", a.putTaints, a.previewTaints).deletingPods(),
		write(post, "/nodes/{name}/cordon", "Cordon a node", a.cordon),
		write(post, "/nodes/{name}/uncordon", "Lift every hold", a.uncordon),
		write(post, "/nodes/{name}/out-of-service", "Declare a node powered off", a.markOutOfService),
		write(post, "/nodes/{name}/return-to-service", "Remove the out-of-service taint", a.returnToService),
		write(post, "/nodes/{name}/evict", "Evict one pod", a.evict),
		writeOrPreview(post, "/bulk", "Cordon, uncordon or edit several nodes", a.applyBulk, a.previewBulk).deletingPods(),
		read("/capacity", "Sum the cluster by group, and answer what-if questions", a.getCapacity).withQuery(params.Names[query.CapacityQuery]()...).costlyIf(route.WhatIfs),
		read("/capacity/removable", "Find nodes that could be removed together", a.getRemovable).withQuery(params.Names[query.RemovableQuery]()...).costlyIf(route.Always),
		read("/readiness", "List what would get in the way of draining the nodes", a.getReadiness).withPages().withQuery(readinessFilters...).costlyIf(longPages),
		read("/readiness.csv", "Export that as CSV", a.exportReadinessCSV).withQuery(readinessFilters...).costlyIf(route.Always),
		read("/readiness.md", "Export that as Markdown", a.exportReadinessMarkdown).withQuery(readinessFilters...).costlyIf(route.Always),
		list("/workloads", "Search for workloads", a.listWorkloads).withQuery(params.Names[query.WorkloadQuery]()...).costlyIf(route.Always),
		read("/workloads/{namespace}/{kind}/{name}", "Get how a workload is doing, and whether it would survive a drain", a.getWorkload).costlyIf(route.Always),
		list("/timeline", "List what has happened to nodes and pods", a.listTimeline).withQuery(params.Names[query.TimelineQuery]()...).costlyIf(longPages),
		read("/timeline.csv", "Export those entries as CSV", a.exportTimeline).withQuery(params.Names[query.TimelineQuery]()...).costlyIf(route.Always),
		read("/deleted-nodes/{name}", "Get a deleted node as it was last seen", a.getDeletedNode).withQuery("at"),
		socket(a.Sockets, "/live", "A websocket that says when something has changed", a.streamChanges).withQuery("node"),

		write(post, "/plans", "Plan a drain", a.makePlan).costlyIf(route.Always),
		list("/drains", "List drains", a.listDrains).withQuery(params.Names[query.DrainQuery]()...).costlyIf(longPages),
		write(post, "/drains", "Start a drain", a.startDrain).withStatus(http.StatusAccepted),
		read("/drains/{id}", "Get a drain", a.getDrain),
		write(post, "/drains/{id}/cancel", "Cancel a drain", a.cancelDrain),
		write(post, "/drains/{id}/resume", "Let a drain go on that a freeze has stopped, or that is from a backup", a.resumeDrain),
		write(post, "/drains/{id}/evict-protected", "Evict protected pods that a drain waits for", a.evictProtected),
		socket(a.Sockets, "/drains/{id}/stream", "A websocket of a drain's events", a.streamDrain).withQuery("after"),

		list("/maintenances", "List maintenances", a.listMaintenances).costlyIf(longPages),
		writeOrPreview(post, "/maintenances", "Start a maintenance", a.startMaintenance, a.previewMaintenance).withStatus(http.StatusAccepted),
		read("/maintenances/{id}", "Get a maintenance", a.getMaintenance),
		write(patch, "/maintenances/{id}", "Change its time, its pace, its reason or the nodes to come", a.editMaintenance),
		read("/maintenances/{id}/report.csv", "Export what each node had before and after", a.exportMaintenance).costlyIf(route.Always),
		write(post, "/maintenances/{id}/pause", "Evict no more pods, and begin no more work", a.pauseMaintenance),
		write(post, "/maintenances/{id}/resume", "Go on, retrying every failed node", a.decideOnFailure(maintenance.Resume)),
		write(post, "/maintenances/{id}/cancel", "Cancel a maintenance", a.commandMaintenance(maintenance.Cancel)),
		write(post, "/maintenances/{id}/nodes/{name}/confirm", "Say that the work on a node is done", a.commandMaintenance(maintenance.ConfirmWork)),
		write(post, "/maintenances/{id}/nodes/{name}/retry", "Try a failed node again", a.commandMaintenance(maintenance.Retry)),
		write(post, "/maintenances/{id}/nodes/{name}/skip", "Leave a node out", a.decideOnFailure(maintenance.Skip)),
		write(post, "/maintenances/{id}/nodes/{name}/proceed", "Go ahead despite a node's failure", a.decideOnFailure(maintenance.Proceed)),
		list("/actions", "List the actions that a maintenance can run", a.listActions),
		list("/control-plane", "List the members of the control plane and of etcd", a.listMembers),
		write(post, "/control-plane/{name}/forget", "Say that a missing member is gone for good", a.forgetMember),
		list("/marks", "List the marks of maintenances that the store doesn't know", a.listMarks),
		write(post, "/marks/{id}/clear", "Clear those of one", a.clearMarks),

		read("/policies", "List policies, and the files that can't be used", a.listPolicies).withPages(),
		writeOrPreview(post, "/policies", "Make a policy", a.createPolicy, a.previewPolicy).withStatus(http.StatusCreated),
		read("/policies/{name}", "Get a policy, with the nodes that are due", a.getPolicy),
		write(put, "/policies/{name}", "Replace a policy that is not from a file", a.replacePolicy),
		write(remove, "/policies/{name}", "Delete a policy that is not from a file", a.deletePolicy),
		write(post, "/policies/{name}/resume", "Let a policy go on that is held, or from a backup", a.resumePolicy),
		list("/freezes", "List the freezes that have not ended", a.listFreezes),
		write(post, "/freezes", "Freeze the cluster or a namespace", a.createFreeze).withStatus(http.StatusCreated),
		write(remove, "/freezes/{id}", "Lift a freeze", a.liftFreeze),
		read("/patching", "Say what is due, and what patching has done and cost", a.getPatching).withPages().withQuery(patchingFilters...).costlyIf(route.Always),
		read("/patching.csv", "Export that as CSV", a.exportPatching).withQuery(patchingFilters...).costlyIf(route.Always),

		list("/hosts", "List hosts", a.listHosts).withQuery(hostFilters...),
		read("/hosts.csv", "Export hosts as CSV", a.exportHostsCSV).withQuery(hostFilters...).costlyIf(route.Always),
		read("/hosts.json", "Export hosts as JSON", a.exportHostsJSON).withQuery(hostFilters...).costlyIf(route.Always),
		write(post, "/hosts", "Add a host", a.createHost).deletingPods().withStatus(http.StatusCreated),
		writeOrPreview(post, "/hosts/import", "Import a CSV, Ansible or JSON file", a.importHosts, a.previewImport).deletingPods(),
		write(post, "/hosts/adopt", "Make hosts of Nodes", a.adoptNodes),
		read("/hosts/{name}", "Get a host", a.getHost),
		write(patch, "/hosts/{name}", "Change a host", a.patchHost).deletingPods(),
		write(remove, "/hosts/{name}", "Delete a host", a.deleteHost),
		write(post, "/hosts/{name}/token", "Issue a token for a host's agent", a.issueToken),
		write(remove, "/hosts/{name}/token", "Revoke it", a.revokeToken),
		write(post, "/hosts/{name}/down", "Drain and delete a host's Node", a.takeHostDown).withStatus(http.StatusAccepted),
		write(post, "/hosts/{name}/up", "Make a host's Node again", a.bringHostUp).deletingPods().withStatus(http.StatusAccepted),
		write(post, "/hosts/{name}/resume", "Let a down or an up from a backup go on", a.resumeTransition),
		write(post, "/hosts/{name}/cancel", "Cancel a down or an up from a backup", a.cancelTransition),
		write(post, "/heartbeat", "Report, with an agent's token", a.recordHeartbeat).withAuth(auth.Agent),
		read("/endpoints", "List published endpoints for Prometheus", a.listEndpoints).withQuery(lo.Without(hostFilters, "status")...),
		list("/advice", "List the nodes that fail a check", a.listAdvice),

		list("/recipes", "List onboarding recipes", a.listRecipes),
		write(post, "/hosts/{name}/onboarding", "Install a recipe over SSH", a.startOnboarding).withStatus(http.StatusAccepted),
		read("/hosts/{name}/onboarding", "Get a host's latest run", a.getOnboarding),
		socket(a.Sockets, "/hosts/{name}/onboarding/stream", "A websocket of that run", a.streamOnboarding),
		write(post, "/hosts/{name}/onboarding/approve", "Let a run go on after its survey", a.approveOnboarding),
		write(post, "/hosts/{name}/onboarding/cancel", "Cancel a run", a.cancelOnboarding),
		write(remove, "/hosts/{name}/host-key", "Forget a host's SSH key", a.forgetHostKey),

		list("/audit", "Search the audit log", a.listAudit).withQuery(params.Names[query.AuditQuery]()...).costlyIf(route.Searches),
		list("/embeds", "List embed links", a.listEmbeds),
		write(post, "/embeds", "Make an embed link", a.createEmbed).withStatus(http.StatusCreated),
		write(remove, "/embeds/{id}", "Revoke an embed link", a.revokeEmbed),
		write(post, "/backup", "Download the store", a.backUp).costlyIf(route.Always).streaming(),
		read("/openapi.json", "This document", a.getOpenAPI),
	}
}

// Routes lists the API's routes, and the socket of an embed link's page, which is not part of the API.
func (a *API) Routes() []route.Route {
	embedSocket := route.Route{Method: http.MethodGet, Path: "/embed/:token/live", Auth: auth.EmbedLink, Streams: true, Handle: a.serveEmbedChanges}
	return append(each(a.operations(), operation.route), embedSocket)
}
