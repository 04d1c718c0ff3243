//go:build linux

package e2e_test

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	post         = http.MethodPost
	needsConsent = http.StatusUnprocessableEntity
)

var onboardingBody = `{"recipe":"note","ssh":{"address":"$sshAddress","hostKey":"$sshKey","password":` + strconv.Quote(sshPassword) + `}}`

var (
	wentDown     = called("/hosts/:name/down", "", "down succeeded")
	cordoned     = called("/nodes/:name/cordon", "", "cordoned")
	draining     = called("/drains", `{"node":"$node"}`, "drain running")
	host         = called("/hosts", `{"name":"$node","labels":{"tier":"gold"}}`, "host")
	goingDown    = called("/hosts/:name/down", "", "drain running")
	awaitingWork = called("/maintenances", `{"nodes":["$node"]}`, "maintenance running: waiting")
	failedInPlan = called("/maintenances", `{"nodes":["$node"]}`, "maintenance paused: failed")
	paused       = called("/maintenances/:id/pause", "", "maintenance paused")
	surveyed     = called("/hosts/:name/onboarding", onboardingBody, "onboarding surveyed")
	restored     = restoredUntil("drain restored")
)

func given(setUps ...func(*scene)) []func(*scene) { return setUps }

// twins is a case whose page and API have one route, and take no input.
func twins(name, role, route string, cluster []func(*scene), effect string) doorCase {
	return doorCase{name: name, cluster: cluster, role: role, page: [2]string{route}, api: [3]string{post, route}, effect: effect}
}

// asksFirst gives two cases: the request is refused for lack of consent, and carried out once that is given.
func asksFirst(c doorCase) []doorCase {
	refused, accepted := c, c
	refused.refused, refused.effect = needsConsent, ""
	accepted.name, accepted.accepts = c.name+", accepted", true
	return []doorCase{refused, accepted}
}

var doorCases = slices.Concat(nodeCases(), drainCases(), maintenanceCases(), hostCases(), policyCases(), freezeCases(), otherCases())

func nodeCases() []doorCase {
	evict := func(name string, cluster func(*scene), pod string) doorCase {
		return doorCase{
			name: name, cluster: given(cluster), role: harness.Operator, effect: "untouched",
			page: [2]string{"/nodes/:name/evict", "namespace=$pool&name=" + pod},
			api:  [3]string{post, "/nodes/:name/evict", `{"namespace":"$pool","name":"` + pod + `"}`},
		}
	}
	evictGuarded := evict("evict past a budget", closedBudget, "db-0")
	evictGuarded.refused, evictGuarded.effect = http.StatusConflict, ""
	outOfService := func(name, typed string, refused int, effect string) doorCase {
		return doorCase{
			name: name, cluster: given(poweredOff), role: harness.Admin, refused: refused, effect: effect,
			page: [2]string{"/nodes/:name/out-of-service", "confirm=" + typed},
			api:  [3]string{post, "/nodes/:name/out-of-service", `{"confirm":"` + typed + `"}`},
		}
	}
	edit := func(name string, cluster func(*scene), fields string, api [3]string, effect string) []doorCase {
		return asksFirst(doorCase{name: name, cluster: given(cluster), role: harness.Admin, page: [2]string{"/edit", "node=$node&" + fields}, api: api, effect: effect})
	}
	return slices.Concat(
		[]doorCase{
			twins("cordon", harness.Operator, "/nodes/:name/cordon", nil, "cordoned"),
			{
				name: "cordon and keep", role: harness.Operator, effect: "cordoned, kept",
				page: [2]string{"/nodes/:name/cordon", "keepNode=true"}, api: [3]string{post, "/nodes/:name/cordon", `{"keepNode":true}`},
			},
			twins("uncordon", harness.Operator, "/nodes/:name/uncordon", given(cordoned), "untouched"),
			{
				name: "cordon several", role: harness.Operator, effect: "cordoned",
				page: [2]string{"/edit", "action=cordon&node=$node&node=$spare"}, api: [3]string{post, "/bulk", `{"action":"cordon","nodes":["$node","$spare"]}`},
			},
			outOfService("out of service, with another name typed", "$spare", needsConsent, ""),
			outOfService("out of service", "$node", 0, "taint out-of-service"),
			twins("return to service", harness.Admin, "/nodes/:name/return-to-service",
				given(poweredOff, called("/nodes/:name/out-of-service", `{"confirm":"$node"}`, "taint")), "untouched"),
			evictGuarded,
		},
		asksFirst(evict("evict a bare pod", barePod, "bare")),
		edit("a NoExecute taint", barePod, "taints=evacuate:NoExecute",
			[3]string{http.MethodPut, "/nodes/:name/taints", `[{"key":"evacuate","effect":"NoExecute"}]`}, "taint evacuate"),
		edit("a NoExecute taint in bulk", barePod, "node=$spare&taints=evacuate:NoExecute",
			[3]string{post, "/bulk", `{"action":"edit","nodes":["$node","$spare"],"addTaints":[{"key":"evacuate","effect":"NoExecute"}]}`}, "taint evacuate"),
		edit("a label that a DaemonSet needs", goldDaemon, "labels=tier-",
			[3]string{http.MethodPatch, "/nodes/:name/labels", `{"tier":null}`}, "tier="),
		edit("all labels replaced", goldDaemon, "labels=tier%3Dtin",
			[3]string{http.MethodPut, "/nodes/:name/labels", `{"pool":"$pool","tier":"tin"}`}, "tier=tin"),
	)
}

func drainCases() []doorCase {
	const drained = "cordoned, drain succeeded"
	drain := func(name string, cluster []func(*scene), fields, options, effect string) doorCase {
		return doorCase{
			name: "drain " + name, cluster: cluster, role: harness.Operator, effect: effect,
			page: [2]string{"/nodes/:name/drain", fields}, api: [3]string{post, "/drains", `{"node":"$node","options":{` + options + `}}`},
		}
	}
	forcingOut := drain("a dead node with no grace period", given(replica, poweredOff), "gracePeriodSeconds=0", `"gracePeriodSeconds":0`, drained)
	forcingOut.role = harness.Admin
	pastBudgets := drain("past a budget", given(closedBudget), "disableEviction=true&typedName=$node", `"disableEviction":true`, drained)
	pastBudgets.role = harness.Admin
	ofOthers := drain("another tenant's data", given(anotherTenantsData), "", `"deleteEmptyDirData":true`, "")
	ofOthers.refused = http.StatusForbidden
	return slices.Concat(
		[]doorCase{
			drain("a replica", given(replica), "", "", drained),
			drain("a Job on its last try", given(lastTry), "", "", "cordoned, pod batch, drain waiting"),
			pastBudgets, ofOthers,
			twins("cancel a drain", harness.Operator, "/drains/:id/cancel", given(closedBudget, draining), "cordoned, pod db, drain cancelled"),
			twins("resume a restored drain", harness.Operator, "/drains/:id/resume",
				given(ownServer, closedBudget, draining, restored), "cordoned, pod db, drain running"),
			{
				name: "evict a protected pod", cluster: given(lastTry, called("/drains", `{"node":"$node"}`, "drain waiting")), role: harness.Operator, effect: drained,
				page: [2]string{"/drains/:id/evict-protected", "pods=$uid"}, api: [3]string{post, "/drains/:id/evict-protected", `{"pods":["$uid"]}`},
			},
		},
		asksFirst(drain("a bare pod", given(barePod), "", "", drained)),
		asksFirst(drain("emptyDir data", given(emptyDirPod), "", "", drained)),
		asksFirst(drain("a pod that fits nowhere", given(fitsNowhere), "", "", drained)),
		asksFirst(drain("and evict a Job on its last try", given(lastTry), "protectedPods=evict", `"protectedPods":"evict"`, drained)),
		asksFirst(drain("with three kinds of loss", given(barePod, emptyDirPod, fitsNowhere), "", "", drained)),
		asksFirst(forcingOut),
	)
}

func maintenanceCases() []doorCase {
	const waits, ended = "cordoned, maintenance running: waiting", "maintenance succeeded: "
	start := func(name string, cluster func(*scene), effect string) doorCase {
		return doorCase{
			name: "maintain " + name, cluster: given(cluster), role: harness.Operator, effect: effect,
			page: [2]string{"/maintenances/new", "node=$node"}, api: [3]string{post, "/maintenances", `{"nodes":["$node"]}`},
		}
	}
	replace := func(name string, cluster []func(*scene), refused int, effect string) doorCase {
		return doorCase{
			name: "replace " + name, cluster: cluster, role: harness.Admin, refused: refused, effect: effect,
			page: [2]string{"/maintenances/new", "node=$node&afterDrain=replace"}, api: [3]string{post, "/maintenances", `{"nodes":["$node"],"afterDrain":"replace"}`},
		}
	}
	pastBudgets := called("/maintenances", `{"nodes":["$node"],"options":{"disableEviction":true}}`, "maintenance running: waiting")
	budgetGone := func(s *scene) { s.DeleteBudget("db") }
	return slices.Concat(
		[]doorCase{
			start("a replica", replica, waits),
			replace("a node that Karpenter terminates", given(ofKarpenter), 0, "cordoned, being deleted, maintenance running: waiting"),
			replace("a node that nothing terminates", nil, http.StatusBadRequest, ""),
			start("a Job on its last try", lastTry, "cordoned, pod batch, maintenance running: draining"),
			start("a pod that fits nowhere", fitsNowhere, "pod large, maintenance paused: failed"),
			{
				name: "edit a maintenance", cluster: given(called("/maintenances", `{"nodes":["$node"],"notBefore":"$tomorrowT12:00:00Z"}`, "queued")),
				role: harness.Operator, effect: waits + " Now",
				page: [2]string{"/maintenances/:id/edit", "node=$node&reason=Now"}, api: [3]string{http.MethodPatch, "/maintenances/:id", `{"notBefore":null,"reason":"Now"}`},
			},
			twins("pause", harness.Operator, "/maintenances/:id/pause", given(awaitingWork), "cordoned, maintenance paused: waiting"),
			twins("resume", harness.Operator, "/maintenances/:id/resume", given(awaitingWork, paused), waits),
			twins("resume past budgets", harness.Admin, "/maintenances/:id/resume", given(pastBudgets, paused), waits),
			twins("cancel a maintenance", harness.Operator, "/maintenances/:id/cancel", given(awaitingWork), "cordoned, maintenance cancelled: skipped"),
			twins("confirm", harness.Operator, "/maintenances/:id/nodes/:name/confirm", given(awaitingWork), ended+"done"),
			twins("retry", harness.Operator, "/maintenances/:id/nodes/:name/retry", given(closedBudget, failedInPlan, budgetGone), waits),
			twins("skip", harness.Operator, "/maintenances/:id/nodes/:name/skip", given(fitsNowhere, failedInPlan), "pod large, "+ended+"skipped"),
			twins("go ahead", harness.Operator, "/maintenances/:id/nodes/:name/proceed", given(fitsNowhere, failedInPlan), waits),
			twins("clear marks", harness.Operator, "/marks/:id/clear", given(ownServer, fitsNowhere, failedInPlan, lostServer), "pod large"),
		},
		asksFirst(start("a bare pod", barePod, waits)),
	)
}

func hostCases() []doorCase {
	const down = "no Node, drain succeeded, host, down succeeded"
	withToken := called("/hosts/:name/token", "", "token")
	saving := func(name string, cluster []func(*scene), page [2]string, api [3]string) []doorCase {
		return asksFirst(doorCase{name: name, cluster: cluster, role: harness.Admin, page: page, api: api, effect: "tier=tin, host"})
	}
	deleting := func(name, pageRoute, apiRoute string, cluster []func(*scene), effect string) doorCase {
		return doorCase{name: name, cluster: cluster, role: harness.Admin, page: [2]string{pageRoute}, api: [3]string{http.MethodDelete, apiRoute}, effect: effect}
	}
	deadUnconfirmed := twins("down of a dead host, unconfirmed", harness.Admin, "/hosts/:name/down", given(host, poweredOff), "")
	deadUnconfirmed.refused = needsConsent
	const sheet = "name,labels\n$node,tier=tin"
	return slices.Concat(
		saving("add a host", given(goldDaemon), [2]string{"/new-host", "name=$node&labels=tier%3Dtin"},
			[3]string{post, "/hosts", `{"name":"$node","labels":{"tier":"tin"}}`}),
		saving("edit a host", given(goldDaemon, host), [2]string{"/hosts/:name/edit", "version=1&labels=tier%3Dtin"},
			[3]string{http.MethodPatch, "/hosts/:name", `{"labels":{"tier":"tin"}}`}),
		saving("import hosts", given(goldDaemon), [2]string{"/hosts/import", "text=" + sheet}, [3]string{post, "/hosts/import", sheet}),
		asksFirst(twins("down with a bare pod", harness.Admin, "/hosts/:name/down", given(host, barePod), down)),
		asksFirst(twins("down with a pod that fits nowhere", harness.Admin, "/hosts/:name/down", given(host, fitsNowhere), down)),
		asksFirst(twins("down of a second member", harness.Admin, "/hosts/:name/down", given(ownServer, host, members, anotherMemberOut), down+", missing member")),
		[]doorCase{
			{name: "adopt", role: harness.Admin, page: [2]string{"/hosts/adopt", "node=$node"}, api: [3]string{post, "/hosts/adopt", `{"nodes":["$node"]}`}, effect: "host"},
			deleting("delete a host", "/hosts/:name/delete", "/hosts/:name", given(host), "untouched"),
			twins("issue a token", harness.Admin, "/hosts/:name/token", given(host), "host, token"),
			deleting("revoke a token", "/hosts/:name/revoke-token", "/hosts/:name/token", given(host, withToken), "host"),
			deadUnconfirmed,
			{
				name: "down of a dead host", cluster: given(host, poweredOff), role: harness.Admin, effect: "no Node, host, down succeeded",
				page: [2]string{"/hosts/:name/down", "confirm=$node"}, api: [3]string{post, "/hosts/:name/down", `{"confirm":"$node"}`},
			},
			twins("up", harness.Admin, "/hosts/:name/up", given(host, wentDown), "drain succeeded, host, up succeeded"),
			twins("resume a restored down", harness.Admin, "/hosts/:name/resume",
				given(ownServer, host, closedBudget, goingDown, restored), "cordoned, pod db, drain running, host, down running"),
			twins("cancel a restored down", harness.Admin, "/hosts/:name/cancel",
				given(ownServer, host, closedBudget, goingDown, restored), "cordoned, pod db, drain cancelled, host, down failed"),
			{
				name: "onboard", cluster: given(host, sshServer), role: harness.Admin, effect: "host, SSH key, onboarding surveyed",
				page: [2]string{"/hosts/:name/onboard", "recipe=note&address=$sshAddress&hostKey=$sshKeyInForm&password=" + url.QueryEscape(sshPassword)},
				api:  [3]string{post, "/hosts/:name/onboarding", onboardingBody},
			},
			twins("approve a survey", harness.Admin, "/hosts/:name/onboarding/approve", given(host, sshServer, surveyed), "host, SSH key, onboarding succeeded"),
			twins("cancel an onboarding", harness.Admin, "/hosts/:name/onboarding/cancel", given(host, sshServer, surveyed), "host, SSH key, onboarding failed"),
			deleting("forget an SSH key", "/hosts/:name/forget-key", "/hosts/:name/host-key",
				given(host, sshServer, surveyed, called("/hosts/:name/onboarding/cancel", "", "onboarding failed")), "host, onboarding failed"),
		},
	)
}

func policyCases() []doorCase {
	const (
		fields = "name=$node&when=always&afterDrain=none&day=$farDay&windowStart=22:00&windowEnd=23:00&labelSelector="
		start  = `{"name":"$node","when":"always","maintenance":{"afterDrain":"none","window":{"days":["$farDay"],"start":"22:00","end":"23:00","timeZone":"UTC"},`
		ofPool = start + `"labelSelector":"pool=$pool"}}`
		made   = "policy of 2 nodes by ana"
	)
	stored := called("/policies", ofPool, made)
	return []doorCase{
		{name: "make a policy", role: harness.Admin, page: [2]string{"/new-policy", fields + "pool%3D$pool"}, api: [3]string{post, "/policies", ofPool}, effect: made},
		{
			name: "a policy past budgets", role: harness.Admin, refused: http.StatusBadRequest,
			page: [2]string{"/new-policy", fields + "pool&disableEviction=true"},
			api:  [3]string{post, "/policies", start + `"labelSelector":"pool","options":{"disableEviction":true}}}`},
		},
		{
			name: "edit a policy", cluster: given(stored), role: harness.Admin, effect: "policy of 1 nodes by ana",
			page: [2]string{"/policies/:name/edit", fields + "pool%3D$pool,tier"}, api: [3]string{http.MethodPut, "/policies/:name", start + `"labelSelector":"pool=$pool,tier"}}`},
		},
		{
			name: "delete a policy", cluster: given(stored), role: harness.Admin, effect: "untouched",
			page: [2]string{"/policies/:name/delete"}, api: [3]string{http.MethodDelete, "/policies/:name"},
		},
		twins("resume a restored policy", harness.Admin, "/policies/:name/resume", given(ownServer, stored, restoredUntil("held")), made),
	}
}

func freezeCases() []doorCase {
	const ofPool = `{"reason":"$pool","namespace":"$pool","until":"$tomorrowT12:00:00Z"}`
	frozen := called("/freezes", ofPool, "freeze")
	return []doorCase{
		{
			name: "freeze a namespace", role: harness.Operator, effect: "freeze of $pool",
			page: [2]string{"/freezes", "reason=$pool&namespace=$pool&until=$tomorrowT12:00"}, api: [3]string{post, "/freezes", ofPool},
		},
		{
			name: "lift the cluster's freeze", cluster: given(ownServer, called("/freezes", `{"reason":"$pool"}`, "freeze of the cluster")), role: harness.Admin, effect: "untouched",
			page: [2]string{"/freezes/:id/lift"}, api: [3]string{http.MethodDelete, "/freezes/:id"},
		},
		{
			name: "drain despite a freeze", cluster: given(replica, frozen), role: harness.Admin, belowGets: http.StatusConflict, effect: "cordoned, drain succeeded, freeze of $pool",
			page: [2]string{"/nodes/:name/drain", "despiteFreeze=$id"}, api: [3]string{post, "/drains", `{"node":"$node","despiteFreeze":true}`},
		},
	}
}

func otherCases() []doorCase {
	const link = `{"view":"node","node":"$node"}`
	return []doorCase{
		twins("forget a member", harness.Admin, "/control-plane/:name/forget", given(ownServer, host, members, wentDown), "no Node, drain succeeded, host, down succeeded"),
		{name: "make a link", role: harness.Admin, page: [2]string{"/embeds", "view=node&node=$node"}, api: [3]string{post, "/embeds", link}, effect: "link hiding tenants true"},
		{
			name: "revoke a link", cluster: given(called("/embeds", link, "link")), role: harness.Admin, effect: "untouched",
			page: [2]string{"/embeds/:id/revoke"}, api: [3]string{http.MethodDelete, "/embeds/:id"},
		},
	}
}
