package maintenance

import (
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// The sentences that a maintenance stores.

// quote is for a text from another program, which can name any tenant's pods. An empty text gives no sentence.
func quote(text string) phrase.Message {
	if text == "" {
		return phrase.Message{}
	}
	return msgQuote.With(phrase.Private(text))
}

func quoteError(err error) phrase.Message { return quote(fault.From(err).Message) }

func aboutNode(n *Node, message phrase.Message) phrase.Message {
	return msgAboutNode.With(phrase.Text(n.Name), phrase.Nested(message))
}

func nodeNames(names []string) phrase.Argument { return phrase.Text(phrase.List(names, ", ")) }

// About the maintenance as a whole.
var (
	msgCancelling      = phrase.Fixed("maintenance.cancelling", "Cancelling.")
	msgRestored        = phrase.Fixed("maintenance.restored", "It is from a backup, so it waits for a person. Check the nodes, then resume or cancel it.")
	msgInterrupted     = phrase.Fixed("maintenance.interrupted", "Nodeyard was away or cut off for a long time, so it waits for a person. Check the nodes, then resume.")
	msgAboutNode       = phrase.Define("maintenance.aboutNode", "{0}: {1}")
	msgQuote           = phrase.Define("maintenance.quote", "{0}")
	msgPaused          = phrase.Define("maintenance.paused", "{0} has paused it. No pod is evicted, and no work begins.")
	msgPauseReason     = phrase.Define("maintenance.pauseReason", "The reason: {0}.")
	msgInOtherWork     = phrase.Define("maintenance.inOtherWork", "{0} is in the hands of {1}.")
	msgAwaitsRemoval   = phrase.Define("maintenance.awaitsRemoval", "It waits until these nodes are gone, since one that is being removed counts as out: {0}.")
	msgProgress        = phrase.Define("maintenance.progress", "{0} of {1 node} done.")
	msgAwaitsCluster   = phrase.Fixed("maintenance.awaitsCluster", "It waits for the cluster to answer.")
	msgAboutToTakeNode = phrase.Fixed("maintenance.aboutToTakeNode", "It is making the last checks before the next node.")
	msgWaitedFor       = phrase.Define("maintenance.waitedFor", "It has waited for {0}.")
	msgAwaitsTaints    = phrase.Fixed("maintenance.awaitsTaints", "It waits for the taint that steers pods away to be changed.")
	msgStaticPodsDown  = phrase.Define("maintenance.staticPodsDown", "{0} has a static pod that is not Ready. Bring that back, or skip the node.")
	msgAlertsPending   = phrase.DefineWithFallback("maintenance.alertsPending", "Alerts are pending: {0}.", "It waits until Prometheus says that no alert is pending.")
	msgRulesBroken     = phrase.DefineWithFallback("maintenance.rulesBroken", "Prometheus fails to evaluate these rules: {0}.", "Prometheus fails to evaluate a rule.")
	msgWarmingUp       = phrase.Fixed("maintenance.warmingUp", "Prometheus has just started or lost its data, and its rules have not run for long enough.")
	msgWaits           = phrase.Fixed("maintenance.waits", "It is waiting.")
	msgTaintRefused    = phrase.Fixed("maintenance.taintRefused", "The taint that steers pods away can't be changed.")
	msgLimitUsedUp     = phrase.Define("maintenance.limitUsedUp", "Down for other reasons, and counted against the {0} that may be out: {1}. Bring them back, or skip them.")
	msgNotReadyToDrain = phrase.Define("maintenance.notReadyToDrain", "{0} is not Ready, so it can't be drained. Bring it back, or skip it.")
	msgWaitsForOther   = phrase.Define("maintenance.waitsForOther", "{0} waits for {1}. {2}")
	msgScheduled       = phrase.Define("maintenance.scheduled", "It is scheduled to start on {0}.")
	msgAwaitsWindow    = phrase.Define("maintenance.awaitsWindow", "It waits for the window that opens on {0}.")
	msgNoTimeLeft      = phrase.Fixed("maintenance.noTimeLeft", "The next node is not likely to finish before the window closes.")
	msgTakesNoNode     = phrase.Fixed("maintenance.takesNoNode", "It takes no node for now.")
	msgAlertsUnknown   = phrase.DefineWithFallback("maintenance.alertsUnknown", "Prometheus gives no answer on alerts: {0}", "It waits until Prometheus says that no alert fires.")
	msgAlertsFiring    = phrase.DefineWithFallback("maintenance.alertsFiring", "Alerts are firing: {0}.", "It waits until Prometheus says that no alert fires.")
)

// Why a maintenance will need a person.
var (
	msgNeedsConfirmations    = phrase.Fixed("maintenance.needsConfirmations", "Each node waits until someone confirms its work.")
	msgEndsWithProtectedPods = phrase.Define("maintenance.endsWithProtectedPods", "It waits for the protected pods on {0}, which may never finish.")
	msgPlansBlocked          = phrase.Define("maintenance.plansBlocked", "It pauses at a blocked plan, as now on {0}.")
	msgAlertsWouldHold       = phrase.Fixed("maintenance.alertsWouldHold", "The alert gate is closed now, and may stay so.")
)

// What a person must have seen to give a command.
var (
	msgSkipPassesOn   = phrase.Define("maintenance.skipPassesOn", "{0} has failed in its work or after it. If it is skipped, the next node gets the same work.")
	msgResumeRepeats  = phrase.Define("maintenance.resumeRepeats", "The work has failed on {0}. Resuming does it there again, unless the node has since come back as expected.")
	msgResumePassesOn = phrase.Define("maintenance.resumePassesOn", "{0} failed, and was then deleted. After a resume, the next node may get the same work.")
)

// The parts of a headline.
var (
	msgMoreHarm          = phrase.Define("maintenance.moreHarm", "Harm came of {0 more drain} too.")
	msgOutage            = phrase.DefineWithFallback("maintenance.outage", "{0} had no Ready replica for {1}.", "A workload had no Ready replica for {1}.")
	msgOutageLasts       = phrase.DefineWithFallback("maintenance.outageLasts", "{0} has had no Ready replica since {1}.", "A workload has had no Ready replica since {1}.")
	msgOutageAtEnd       = phrase.DefineWithFallback("maintenance.outageAtEnd", "{0} still had no Ready replica at the end, after {1}.", "A workload still had no Ready replica at the end, after {1}.")
	msgMoreOutages       = phrase.Define("maintenance.moreOutages", "The same holds for {0 more workload}.")
	msgUnlistedOutages   = phrase.Fixed("maintenance.unlistedOutages", "Further workloads had outages that were not recorded.")
	msgShortAtEnd        = phrase.DefineWithFallback("maintenance.shortAtEnd", "{0} had only {1} of {2 pod} Ready at the end.", "A workload had only {1} of {2 pod} Ready at the end.")
	msgMoreShort         = phrase.Define("maintenance.moreShort", "Pods were missing in {0 more workload} too.")
	msgFailedWork        = phrase.Define("maintenance.failedWork", "The work failed on {0}.")
	msgFailedReplacement = phrase.Define("maintenance.failedReplacement", "Deleted, and not replaced as expected: {0}.")
	msgFailedRecovery    = phrase.Define("maintenance.failedRecovery", "The recovery failed on {0}.")
	msgFailedMove        = phrase.Define("maintenance.failedMove", "The checks before the deletion failed for {0}.")
	msgScaledAway        = phrase.Define("maintenance.scaledAway", "Removed by another program: {0}.")
	msgFailedDrain       = phrase.Define("maintenance.failedDrain", "The drain failed on {0}.")
	msgFailedUncordon    = phrase.Define("maintenance.failedUncordon", "The uncordon failed on {0}.")
	msgUnmet             = phrase.Define("maintenance.unmet", "Not as expected: {0}.")
	msgNewNodeUnmet      = phrase.Define("maintenance.newNodeUnmet", "A new node was not as expected, in the turn of {0}.")
	msgStillLeaving      = phrase.Define("maintenance.stillLeaving", "Still being removed: {0}.")
	msgStillCordoned     = phrase.Define("maintenance.stillCordoned", "Still cordoned: {0}.")
	msgStillNotReady     = phrase.Define("maintenance.stillNotReady", "Not Ready: {0}.")
	msgStoppedInWork     = phrase.Define("maintenance.stoppedInWork", "Left with the work unfinished: {0}.")
	msgWorkedOnly        = phrase.Define("maintenance.workedOnly", "Worked on, but not seen to recover: {0}.")
	msgDeletedInWork     = phrase.Define("maintenance.deletedInWork", "Deleted during the work, which was not seen to succeed: {0}.")
	msgDeletedBeforeWork = phrase.Define("maintenance.deletedBeforeWork", "Deleted, and not worked on: {0}.")
	msgDeletedSince      = phrase.Define("maintenance.deletedSince", "Deleted after being done: {0}.")
	msgWaived            = phrase.Define("maintenance.waived", "{0} went ahead past {1} on {2}.")
	msgFailedRecheck     = phrase.Define("maintenance.failedRecheck", "The check did not pass after the work on {0}.")
	msgNodesPassedOver   = phrase.Define("maintenance.nodesPassedOver", "Passed over, and still due: {0}.")
	msgDownSinceDone     = phrase.Define("maintenance.downSinceDone", "Not Ready since the work: {0}.")
	msgLeftOut           = phrase.Define("maintenance.leftOut", "Left out: {0}.")
	msgNewcomers         = phrase.Define("maintenance.newcomers", "Joined since the start, and not worked on: {0}.")
	msgCancelledBy       = phrase.Define("maintenance.cancelledBy", "{0} has cancelled it.")
	msgCounts            = phrase.Define("maintenance.counts", "{0}.")
	msgCountDone         = phrase.Define("maintenance.count.done", "{0 node} done")
	msgCountWorkedOn     = phrase.Define("maintenance.count.workedOn", "{0 node} only worked on")
	msgCountComplying    = phrase.Define("maintenance.count.complying", "{0} already as expected")
	msgCountNotDue       = phrase.Define("maintenance.count.notDue", "{0} no longer due")
	msgCountPassedOver   = phrase.Define("maintenance.count.passedOver", "{0} passed over")
	msgCountDeleted      = phrase.Define("maintenance.count.deleted", "{0} deleted")
	msgCountSkipped      = phrase.Define("maintenance.count.skipped", "{0} skipped")
	msgReplaced          = phrase.Define("maintenance.replaced", "Replaced: {0}.")
	msgNoNewNodeChecked  = phrase.Fixed("maintenance.noNewNodeChecked", "No new node has joined, so nothing was checked against what is expected.")
	msgUnchecked         = phrase.Fixed("maintenance.unchecked", "No result was expected, so none was checked.")
)

// About a queued node.
var (
	msgComplies             = phrase.Define("maintenance.complies", "It already has {0}.")
	msgObjection            = phrase.Define("maintenance.objection", "{0}")
	msgWindowTooShort       = phrase.Define("maintenance.windowTooShort", "{0} is likely to take {1}, and the window is never open for so long.")
	msgKeepsAlertGateClosed = phrase.Fixed("maintenance.keepsAlertGateClosed", "It was drained twice, and given back because the alert gate then stayed closed. Prometheus, or what it alerts on, may need this node.")
	msgAskingGate           = phrase.Fixed("maintenance.askingGate", "Asking the gate.")
	msgGateSaysNotYet       = phrase.DefineWithFallback("maintenance.gateSaysNotYet", "The gate says not yet: {0}", "It waits for the gate.")
	msgGateUnreachable      = phrase.DefineWithFallback("maintenance.gateUnreachable", "The gate can't be asked: {0}.", "The gate can't be asked.")
	msgGateTimedOut         = phrase.Define("maintenance.gateTimedOut", "The gate has not agreed after {0}.")
	msgPlanBlocked          = phrase.Fixed("maintenance.planBlocked", "Its plan is blocked.")
	msgPlanNeedsConsent     = phrase.Fixed("maintenance.planNeedsConsent", "Its plan needs consent.")
	msgRightsMissing        = phrase.Define("maintenance.rightsMissing", "{0} Grant that and retry, or cancel the maintenance and have someone else start one.")
	msgMovedToBack          = phrase.Fixed("maintenance.movedToBack", "Moved to the back of the queue.")
	msgBusy                 = phrase.Define("maintenance.busy", "It is busy with {0}.")
)

// About a node's drain.
var (
	msgBeingDrained        = phrase.Fixed("maintenance.beingDrained", "It is being drained.")
	msgAwaitsVolumes       = phrase.DefineWithFallback("maintenance.awaitsVolumes", "The work waits for volumes to detach: {0}.", "The work waits for {1 volume} to detach.")
	msgAwaitsExcludeLabel  = phrase.Fixed("maintenance.awaitsExcludeLabel", "The work waits for the label that excludes it from load balancers.")
	msgAwaitsLoadBalancers = phrase.Define("maintenance.awaitsLoadBalancers", "Load balancers get {0} to let go of it before the work.")
	msgBeingRemoved        = phrase.Fixed("maintenance.beingRemoved", "It is being removed from the cluster. Do no work on it.")
	msgDrainUnknown        = phrase.Fixed("maintenance.drainUnknown", "Its drain is no longer on record.")
	msgDrainFailed         = phrase.Fixed("maintenance.drainFailed", "Its drain failed.")
	msgDrainEnded          = phrase.Define("maintenance.drainEnded", "Its drain ended as {0}.")
	msgDrained             = phrase.Fixed("maintenance.drained", "Drained.")
	msgNotDrained          = phrase.Fixed("maintenance.notDrained", "Not drained, but told to go ahead.")
	msgDrainedUnconfirmed  = phrase.Fixed("maintenance.drainedUnconfirmed", "Its pods are gone, but not confirmed stopped.")
)

// About the work on a node.
var (
	msgAskingPrometheus   = phrase.Fixed("maintenance.askingPrometheus", "Asking Prometheus about alerts before the work.")
	msgWorkNotBegun       = phrase.Fixed("maintenance.workNotBegun", "The work has not begun.")
	msgNotWatched         = phrase.Fixed("maintenance.notWatched", "Start no work on it until the maintenance is resumed. It may no longer be drained.")
	msgUncordonedEarly    = phrase.Fixed("maintenance.uncordonedEarly", "Someone uncordoned it before the work was done, so it may run pods again.")
	msgNoWorkYet          = phrase.Fixed("maintenance.noWorkYet", "Do no work on it yet.")
	msgNoWork             = phrase.Fixed("maintenance.noWork", "Do no work on it.")
	msgSeemsToRunPod      = phrase.Fixed("maintenance.seemsToRunPod", "It seems to run a pod, and that can't be checked.")
	msgAwaitsConfirmation = phrase.Fixed("maintenance.awaitsConfirmation", "Do the work, then confirm.")
	msgAwaitsReboot       = phrase.Fixed("maintenance.awaitsReboot", "Waiting for it to reboot.")
	msgRebootedNotReady   = phrase.Fixed("maintenance.rebootedNotReady", "Rebooted. Waiting for it to be Ready.")
	msgLate               = phrase.Define("maintenance.late", "It is not back after {0}.")
	msgWebhookHeld        = phrase.Fixed("maintenance.webhookHeld", "The webhook is called when the maintenance resumes.")
	msgCallingWebhook     = phrase.Fixed("maintenance.callingWebhook", "Calling the webhook.")
	msgWebhookAccepted    = phrase.Fixed("maintenance.webhookAccepted", "The webhook has accepted it. Waiting for its confirmation.")
	msgWebhookNotCalled   = phrase.Fixed("maintenance.webhookNotCalled", "The webhook was not called.")
	msgWebhookFailed      = phrase.DefineWithFallback("maintenance.webhookFailed", "The webhook failed: {0}.", "The webhook failed.")
	msgMismatch           = phrase.Define("maintenance.mismatch", "The work is done, but {0}.")
	msgAwaitsVersions     = phrase.Define("maintenance.awaitsVersions", "The work is done. Waiting for it to report {0}.")
)

// About a node that is replaced.
var (
	msgAwaitsNewNode     = phrase.Define("maintenance.awaitsNewNode", "Waiting for the new node {0} to be Ready.")
	msgDeletionHeld      = phrase.Fixed("maintenance.deletionHeld", "The Node is deleted when the maintenance resumes.")
	msgDeleting          = phrase.Fixed("maintenance.deleting", "Deleting the Node.")
	msgNotDeleted        = phrase.Fixed("maintenance.notDeleted", "The Node was not deleted.")
	msgAwaitsTermination = phrase.Fixed("maintenance.awaitsTermination", "The Node is being deleted. Waiting for Karpenter to terminate its machine.")
)

// About an action.
var (
	msgActionHeld        = phrase.Fixed("maintenance.actionHeld", "The action goes on when the maintenance resumes.")
	msgAwaitsReady       = phrase.Fixed("maintenance.awaitsReady", "Waiting for it to be Ready.")
	msgAwaitsEarlierPod  = phrase.Fixed("maintenance.awaitsEarlierPod", "Waiting for an earlier pod of the action to stop.")
	msgAwaitsPodToStop   = phrase.Fixed("maintenance.awaitsPodToStop", "Waiting for the action's pod to stop.")
	msgStarting          = phrase.Define("maintenance.starting", "Starting the {0}.")
	msgRunningScript     = phrase.Fixed("maintenance.runningScript", "Running the script.")
	msgScriptSucceeded   = phrase.Fixed("maintenance.scriptSucceeded", "The script has succeeded.")
	msgScriptFailed      = phrase.Fixed("maintenance.scriptFailed", "The script failed.")
	msgScriptTimedOut    = phrase.Define("maintenance.scriptTimedOut", "The script has not ended within {0}.")
	msgRebootedMidScript = phrase.Fixed("maintenance.rebootedMidScript", "The node rebooted before the script had ended, so nothing says that it succeeded. It is not run again by itself.")
	msgScriptPodDeleted  = phrase.Fixed("maintenance.scriptPodDeleted", "The script's pod was deleted before its result was seen. It is not run again by itself.")
	msgPodUnreadable     = phrase.Fixed("maintenance.podUnreadable", "The action's pod can't be checked.")
	msgActionStopped     = phrase.Fixed("maintenance.actionStopped", "The action can't go on.")
	msgRebootNotAsked    = phrase.Fixed("maintenance.rebootNotAsked", "The reboot could not be asked for.")
	msgRebootPodFailed   = phrase.Fixed("maintenance.rebootPodFailed", "The pod that asks for that has failed.")
)

// About a node's return.
var (
	msgUncordonRefused    = phrase.Fixed("maintenance.uncordonRefused", "It can't be uncordoned.")
	msgNotGivenBack       = phrase.Fixed("maintenance.notGivenBack", "Its work can't be tried again for now, and it stays cordoned.")
	msgCriticalUnsteady   = phrase.Fixed("maintenance.criticalUnsteady", "It stays cordoned, since its node-critical pods have only just started.")
	msgUnsteady           = phrase.Fixed("maintenance.unsteady", "Its own pods have only just started. Waiting to see that they stay Ready.")
	msgNotUncordoned      = phrase.Fixed("maintenance.notUncordoned", "It stays cordoned, since pods could fail on it.")
	msgNotAsAble          = phrase.Define("maintenance.notAsAble", "It is not as able as before, {0} after the work.")
	msgAwaitsRegistration = phrase.Fixed("maintenance.awaitsRegistration", "The action may have killed its machine. Waiting for it to register anew.")
	msgAwaitsReplacement  = phrase.Define("maintenance.awaitsReplacement", "Waiting for a replacement with {0}.")
	msgReplacementLacks   = phrase.Define("maintenance.replacementLacks", "{0} has joined, but {1}.")
	msgReplacedBy         = phrase.Define("maintenance.replacedBy", "The node was deleted, and {0} has joined in its place.")
	msgRegisteredAnew     = phrase.Fixed("maintenance.registeredAnew", "The node was deleted, and has registered anew.")
	msgGivenBack          = phrase.Fixed("maintenance.givenBack", "It was given back without the work.")
	msgAwaitsNode         = phrase.Fixed("maintenance.awaitsNode", "Waiting for the node to be Ready.")
	msgAwaitsWorkload     = phrase.DefineWithFallback("maintenance.awaitsWorkload", "Waiting for {0}: {1} of {2 pod} Ready.", "Waiting for it and its workloads to recover.")
	msgSoaking            = phrase.Define("maintenance.soaking", "Healthy. Soaking for {0}.")
	msgNotRecovered       = phrase.Define("maintenance.notRecovered", "It has not recovered after {0}.")
	msgNodeDeleted        = phrase.Fixed("maintenance.nodeDeleted", "The node was deleted.")
	msgRemovedBy          = phrase.Define("maintenance.removedBy", "{0} has removed the node.")
	msgSkippedByCancel    = phrase.Fixed("maintenance.skippedByCancel", "The maintenance was cancelled.")
	msgLeftDeleting       = phrase.Fixed("maintenance.leftDeleting", "Its Node is being deleted, which can't be undone.")
	msgLeftCordoned       = phrase.Fixed("maintenance.leftCordoned", "The node was left cordoned, since work on it may be under way.")
	msgUncordonedByOthers = phrase.Fixed("maintenance.uncordonedByOthers", "Someone has uncordoned the node, though work on it may be under way.")
	msgDetailsWithheld    = phrase.Fixed("maintenance.detailsWithheld", "It needs a person. The details are shown only to those who may list pods in all namespaces.")
)

// What a person has said about a node.
var (
	msgSkippedBy      = phrase.Define("maintenance.skippedBy", "Skipped by {0}.")
	msgExcused        = phrase.Define("maintenance.excused", "{0} said not to count it as down.")
	msgWorkConfirmed  = phrase.Define("maintenance.workConfirmed", "{0} said that the work is done.")
	msgGateWaived     = phrase.Define("maintenance.gateWaived", "{0} said to go ahead without the gate.")
	msgWindowWaived   = phrase.Define("maintenance.windowWaived", "{0} said to go ahead, though it may not finish within the window.")
	msgAlertsWaived   = phrase.Define("maintenance.alertsWaived", "{0} said to do the work whatever Prometheus says after the drain.")
	msgPlanWaived     = phrase.Define("maintenance.planWaived", "{0} said to go ahead despite its plan.")
	msgDrainWaived    = phrase.Define("maintenance.drainWaived", "{0} said to go ahead, though its drain failed.")
	msgVolumesWaived  = phrase.Define("maintenance.volumesWaived", "{0} said to go ahead, though volumes are attached.")
	msgGoesOnChecking = phrase.Define("maintenance.goesOnChecking", "{0} said to go on with the other checks.")
	msgActionWaived   = phrase.Define("maintenance.actionWaived", "{0} said to go ahead, though its action was not seen to succeed.")
	msgRecoveryWaived = phrase.Define("maintenance.recoveryWaived", "{0} said to go ahead, though it had not recovered.")
)

// About a freeze.
var (
	msgFrozenAfterTry = phrase.Fixed("maintenance.frozenAfterTry", "It stays cordoned during the freeze, since an earlier try has changed it.")
	msgFrozenInWork   = phrase.Fixed("maintenance.frozenInWork", "It stays cordoned during the freeze, since work on it may have begun. Begin none now.")
	msgCheckFrozen    = phrase.Fixed("maintenance.checkFrozen", "Its check runs when the freeze has ended.")
)

// About a node of a policy. The cause of a broken check is not stored here, since it can quote the script's output.
var (
	msgChecking          = phrase.Fixed("maintenance.checking", "Checking that it is still due.")
	msgCheckingAgain     = phrase.Fixed("maintenance.checkingAgain", "Checking that it is no longer due.")
	msgNoLongerDue       = phrase.Fixed("maintenance.noLongerDue", "It was no longer due when its turn came.")
	msgCheckUnknown      = phrase.Fixed("maintenance.checkUnknown", "Its check has given no verdict. The policy's page shows admins the cause.")
	msgStillDue          = phrase.Fixed("maintenance.stillDue", "The work is done, but its check says that it is still due.")
	msgPassedOver        = phrase.Fixed("maintenance.passedOver", "Passed over.")
	msgWindowEnded       = phrase.Fixed("maintenance.windowEnded", "The window closed before its turn.")
	msgPolicyWithdrawn   = phrase.Fixed("maintenance.policyWithdrawn", "The policy was disabled or deleted before its turn.")
	msgNoTimeForNode     = phrase.Fixed("maintenance.noTimeForNode", "It was not likely to finish before the window closes.")
	msgIsLeaving         = phrase.Fixed("maintenance.isLeaving", "It is being removed from the cluster.")
	msgIsNotReady        = phrase.Fixed("maintenance.isNotReady", "It is not Ready.")
	msgIsCordoned        = phrase.Fixed("maintenance.isCordoned", "It is cordoned for another reason.")
	msgLacksStaticPods   = phrase.Fixed("maintenance.lacksStaticPods", "It has a static pod that is not Ready.")
	msgControlPlaneFirst = phrase.Fixed("maintenance.controlPlaneFirst", "A member of the control plane was passed over, and no kubelet may be newer than that.")
)
