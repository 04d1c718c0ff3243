package api

import (
	"reflect"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// enumerations has the values of each string type that the document describes as an enum.
var enumerations = map[reflect.Type]string{
	of[drain.State]():             "running succeeded failed cancelled",
	of[drain.PodState]():          "pending blocked terminating gone skipped failed waiting",
	of[drain.Outcome]():           "replaced pending returnsWithNode lost finished notReplaced unknown",
	of[rules.ProtectedPods]():     "evict wait refuse",
	of[drain.ReplacementState]():  "pending starting ready returned removed notNeeded",
	of[plan.Verdict]():            "ready waits blocked",
	of[rules.Action]():            "evict skip needsConsent wait",
	of[plan.Fit]():                "yes no unknown",
	of[maintenance.State]():       "running paused succeeded cancelled",
	of[maintenance.NodeState]():   "queued draining waiting recovering done failed skipped deleted",
	of[maintenance.TurnStep]():    "window alertsAfterDrain alerts gate guard system check plan cordon freeze drain volumes move loadBalancers removal work result ability uncordon replacement recheck recovery staysUp",
	of[maintenance.AfterDrain]():  "confirm reboot webhook none action replace",
	of[maintenance.OnBlocked]():   "pause defer",
	of[maintenance.WaitCode]():    "notBefore window alerts gate guard protectedPods nodes plan cluster drain volumes confirmation work result replacement recovery autoscaler loadBalancers freeze check",
	of[drain.Standstill]():        "frozen paused awaitsResume",
	of[policy.When]():             "check outdated always",
	of[PolicySource]():            "api file",
	of[patching.Outcome]():        "patched replaced drained passedOver failed deleted",
	of[disruption.MemberState]():  "available missing takenOut notReady cordoned staticPodsDown beingRemoved",
	of[hosts.Status]():            "notInstalled installing installFailed running unknown offline",
	of[hosts.TransitionState]():   "running succeeded failed",
	of[hosts.Effect]():            "created updated unchanged",
	of[inventory.Role]():          "compute manage storage gateway",
	of[inventory.Field]():         "internalIP externalIP role label cpu memory",
	of[inventory.Part]():          "column line key variable group",
	of[autocordon.CordonStatus](): "advised pending cordoned yielded atLimit lastNode memberOut frozen",
	of[onboard.State]():           "running succeeded failed",
	of[onboard.StepState]():       "pending running done skipped failed",
	of[usage.DiskStatus]():        "ok partial unavailable notRequested",
	of[audit.Outcome]():           "started accepted succeeded refused failed cancelled",
	of[nodes.Action]():            "cordon uncordon edit",
	of[embeds.View]():             "nodes map totals node drains workloads devices",
	of[readiness.Severity]():      "blocks outage loss slows",
	of[timeline.Kind]():           timeline.JoinKinds(timeline.Kinds, " "),
	of[plan.Effect]():             "lost outage blocks reduced startsOver unknown survives stays",
}
