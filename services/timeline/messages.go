package timeline

import (
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// The sentences that the timeline stores.

// What has happened to a node. Each follows its name.
var (
	msgCordoned        = phrase.Fixed("timeline.cordoned", "was cordoned.")
	msgUncordoned      = phrase.Fixed("timeline.uncordoned", "was uncordoned.")
	msgTainted         = phrase.Define("timeline.tainted", "got the taint {0}.")
	msgUntainted       = phrase.Define("timeline.untainted", "lost the taint {0}.")
	msgRebooted        = phrase.Fixed("timeline.rebooted", "has rebooted.")
	msgUpgraded        = phrase.Define("timeline.upgraded", "changed {0}.")
	msgPressureEnded   = phrase.Define("timeline.pressureEnded", "no longer reports {0}.")
	msgPressure        = phrase.Define("timeline.pressure", "reports {0}.")
	msgHealthyAgain    = phrase.Define("timeline.healthyAgain", "reports {0} again.")
	msgReady           = phrase.Fixed("timeline.ready", "is Ready.")
	msgNotReady        = phrase.Fixed("timeline.notReady", "is not Ready.")
	msgNotReadyBecause = phrase.Define("timeline.notReadyBecause", "is not Ready: {0}")
	msgJoined          = phrase.Fixed("timeline.joined", "joined the cluster.")
	msgRemoved         = phrase.Fixed("timeline.removed", "was deleted from the cluster.")
	msgDrainStarted    = phrase.Fixed("timeline.drainStarted", "began to be drained.")
	msgDrained         = phrase.Fixed("timeline.drained", "was drained.")
	msgPartlyDrained   = phrase.Fixed("timeline.partlyDrained", "was drained of the selected pods.")
	msgDrainFailed     = phrase.Fixed("timeline.drainFailed", "had a drain that failed.")
	msgDrainCancelled  = phrase.Fixed("timeline.drainCancelled", "had a drain that was cancelled.")
)

// What has happened to a pod. Each follows its name.
var (
	msgDeletedThoughWanted  = phrase.Fixed("timeline.deletedThoughWanted", "was deleted, though its controller still wanted it.")
	msgDeletedWhileCordoned = phrase.Fixed("timeline.deletedWhileCordoned", "was deleted while its node was being taken out.")
	msgRejectedByKubelet    = phrase.Fixed("timeline.rejectedByKubelet", "was rejected by its kubelet.")
	msgEvicted              = phrase.Fixed("timeline.evicted", "was evicted.")
	msgPreempted            = phrase.Fixed("timeline.preempted", "was preempted by a pod of higher priority.")
	msgEvictedForTaint      = phrase.Fixed("timeline.evictedForTaint", "was evicted for a taint that it doesn't tolerate.")
	msgCollected            = phrase.Fixed("timeline.collected", "was deleted after its node was gone or out of service.")
	msgPreemptedByCritical  = phrase.Fixed("timeline.preemptedByCritical", "was preempted by a critical pod.")
	msgShutDown             = phrase.Fixed("timeline.shutDown", "was shut down with its node.")
	msgEvictedByKubelet     = phrase.Fixed("timeline.evictedByKubelet", "was evicted by its kubelet.")
	msgOOMKilled            = phrase.Define("timeline.oOMKilled", "had its container {0} killed for lack of memory.")
	msgEvictedByDrain       = phrase.Fixed("timeline.evictedByDrain", "was evicted by a drain.")
	msgDeletedByDrain       = phrase.Fixed("timeline.deletedByDrain", "was removed by a drain, without an eviction.")
)

// What stands alone.
var (
	msgNotWatching          = phrase.Fixed("timeline.notWatching", "Nodeyard was not watching the cluster, so entries may be missing.")
	msgMaintenanceStarted   = phrase.Define("timeline.maintenanceStarted", "A maintenance of {0 node} was asked for.")
	msgMaintenanceEnded     = phrase.Define("timeline.maintenanceEnded", "A maintenance of {0 node} has ended.")
	msgMaintenanceCancelled = phrase.Define("timeline.maintenanceCancelled", "A maintenance of {0 node} was cancelled.")
)

// The evidence for a cause.
var (
	msgTargetReason    = phrase.Define("timeline.targetReason", "Its DisruptionTarget condition has the reason {0}.")
	msgStatusReason    = phrase.Define("timeline.statusReason", "Its status has the reason {0}.")
	msgAskerUnknown    = phrase.Fixed("timeline.askerUnknown", "Who asked is unknown.")
	msgOOMReason       = phrase.Fixed("timeline.oOMReason", "The container ended with the reason OOMKilled.")
	msgHoldsLifted     = phrase.Fixed("timeline.holdsLifted", "Its holds were lifted in the same write.")
	msgHadTaint        = phrase.Define("timeline.hadTaint", "The node had the taint {0}.")
	msgHadAnnotation   = phrase.Define("timeline.hadAnnotation", "The node was cordoned, and had the annotation {0}.")
	msgHadEvent        = phrase.Define("timeline.hadEvent", "The node had the Event {0}.")
	msgPodHadEvent     = phrase.Define("timeline.podHadEvent", "The pod had the Event {0}.")
	msgLiftedWithTaint = phrase.Define("timeline.liftedWithTaint", "The same write lifted the taint {0}.")
	msgExpired         = phrase.Fixed("timeline.expired", "It had expired: its NodeClaim was older than its expireAfter.")
	msgReplaced        = phrase.Define("timeline.replaced", "The maintenance that {0} started has replaced it.")
	msgHostDown        = phrase.Define("timeline.hostDown", "It had been drained because {0} was taking its host down.")
	msgFieldManager    = phrase.Define("timeline.fieldManager", "It is the field manager of {0}. That names a tool, and not who ran it.")
	msgHoldNames       = phrase.Define("timeline.holdNames", "Its hold names {0}.")
	msgReasonGiven     = phrase.Define("timeline.reasonGiven", "The reason given was {0}.")
	msgToolsOwnTaint   = phrase.Fixed("timeline.toolsOwnTaint", "The taint is that tool's own.")
	msgOwnTaint        = phrase.Fixed("timeline.ownTaint", "It is the field manager of spec.taints.")
	msgDrainRecorded   = phrase.Define("timeline.drainRecorded", "The drain that {0} started has recorded its request.")
	msgStartedBy       = phrase.Define("timeline.startedBy", "It was started by {0}.")
	msgRanAction       = phrase.Define("timeline.ranAction", "The maintenance that held the node has run the action {0} on it.")
	msgAudited         = phrase.Fixed("timeline.audited", "It is in Nodeyard's audit log.")
)
