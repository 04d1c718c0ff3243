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
	msgCancelling          = phrase.Fixed("maintenance.cancelling", "Cancelling.")
	msgRestored            = phrase.Fixed("maintenance.restored", "It is from a backup, so it waits for a person. Check the nodes, then resume or cancel it.")
	msgInterrupted         = phrase.Fixed("maintenance.interrupted", "Nodeyard was away or cut off for a long time, so it waits for a person. Check the nodes, then resume.")
	msgAboutNode           = phrase.Define("maintenance.aboutNode", "{0}: {1}")
	msgQuote               = phrase.Define("maintenance.quote", "{0}")
	msgPausedBeforeAction  = phrase.Define("maintenance.pausedBeforeAction", "{0} has paused it. Drains under way go on; no other starts, and no script or reboot begins.")
	msgPausedBeforeWebhook = phrase.Define("maintenance.pausedBeforeWebhook", "{0} has paused it. Drains under way go on; no other starts, and no webhook is called.")
	msgProgress            = phrase.Define("maintenance.progress", "{0} of {1 node} done.")
	msgAwaitsCluster       = phrase.Fixed("maintenance.awaitsCluster", "It waits for the cluster to answer.")
	msgHeldUp              = phrase.Fixed("maintenance.heldUp", "It can't go on for now.")
	msgWaits               = phrase.Fixed("maintenance.waits", "It is waiting.")
	msgTaintRefused        = phrase.Fixed("maintenance.taintRefused", "The taint that steers pods away can't be changed.")
	msgLimitUsedUp         = phrase.Define("maintenance.limitUsedUp", "Down for other reasons, and counted against the {0} that may be out: {1}. Bring them back, or skip them.")
	msgNotReadyToDrain     = phrase.Define("maintenance.notReadyToDrain", "{0} is not Ready, so it can't be drained. Bring it back, or skip it.")
	msgWaitsForOther       = phrase.Define("maintenance.waitsForOther", "{0} waits for {1}. {2}")
	msgScheduled           = phrase.Define("maintenance.scheduled", "It is scheduled to start on {0}.")
	msgAwaitsWindow        = phrase.Define("maintenance.awaitsWindow", "It waits for the window that opens on {0}.")
	msgNoTimeLeft          = phrase.Fixed("maintenance.noTimeLeft", "The next node is not likely to finish before the window closes.")
	msgTakesNoNode         = phrase.Fixed("maintenance.takesNoNode", "It takes no node for now.")
	msgAlertsUnknown       = phrase.DefineWithFallback("maintenance.alertsUnknown", "Prometheus gives no answer on alerts: {0}", "It waits until Prometheus says that no alert fires.")
	msgAlertsFiring        = phrase.DefineWithFallback("maintenance.alertsFiring", "Alerts are firing: {0}.", "It waits until Prometheus says that no alert fires.")
)

// How a maintenance has ended.
var (
	msgCancelledBy          = phrase.Define("maintenance.cancelledBy", "{0} has cancelled it.")
	msgNodesDone            = phrase.Define("maintenance.nodesDone", "{0 node} done.")
	msgDoneAndComplying     = phrase.Define("maintenance.doneAndComplying", "{0 node} done, {1} already as expected.")
	msgDoneAndSkipped       = phrase.Define("maintenance.doneAndSkipped", "{0 node} done, {1} skipped.")
	msgDoneComplyingSkipped = phrase.Define("maintenance.doneComplyingSkipped", "{0 node} done, {1} already as expected, {2} skipped.")
	msgHarmed               = phrase.Define("maintenance.harmed", "{0}")
	msgUnmet                = phrase.Define("maintenance.unmet", "Not as expected: {0}.")
	msgActionsWaived        = phrase.Define("maintenance.actionsWaived", "The action was not seen to succeed on {0}.")
	msgStillCordoned        = phrase.Define("maintenance.stillCordoned", "Still cordoned: {0}.")
	msgStillNotReady        = phrase.Define("maintenance.stillNotReady", "Not Ready: {0}.")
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
	msgDrainUnknown       = phrase.Fixed("maintenance.drainUnknown", "Its drain is no longer on record.")
	msgDrainFailed        = phrase.Fixed("maintenance.drainFailed", "Its drain failed.")
	msgDrainEnded         = phrase.Define("maintenance.drainEnded", "Its drain ended as {0}.")
	msgDrained            = phrase.Fixed("maintenance.drained", "Drained.")
	msgNotDrained         = phrase.Fixed("maintenance.notDrained", "Not drained, but told to go ahead.")
	msgDrainedUnconfirmed = phrase.Fixed("maintenance.drainedUnconfirmed", "Its pods are gone, but not confirmed stopped.")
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
	msgGivenBack          = phrase.Fixed("maintenance.givenBack", "It was given back without the work.")
	msgAwaitsNode         = phrase.Fixed("maintenance.awaitsNode", "Waiting for the node to be Ready.")
	msgAwaitsWorkload     = phrase.DefineWithFallback("maintenance.awaitsWorkload", "Waiting for {0}: {1} of {2 pod} Ready.", "Waiting for it and its workloads to recover.")
	msgSoaking            = phrase.Define("maintenance.soaking", "Healthy. Soaking for {0}.")
	msgNotRecovered       = phrase.Define("maintenance.notRecovered", "It has not recovered after {0}.")
	msgNodeDeleted        = phrase.Fixed("maintenance.nodeDeleted", "The node was deleted.")
	msgSkippedByCancel    = phrase.Fixed("maintenance.skippedByCancel", "The maintenance was cancelled.")
	msgLeftCordoned       = phrase.Fixed("maintenance.leftCordoned", "The node was left cordoned, since work on it may be under way.")
	msgUncordonedByOthers = phrase.Fixed("maintenance.uncordonedByOthers", "Someone has uncordoned the node, though work on it may be under way.")
	msgDetailsWithheld    = phrase.Fixed("maintenance.detailsWithheld", "It needs a person. Why is shown only to those who may list pods in all namespaces.")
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
	msgActionWaived   = phrase.Define("maintenance.actionWaived", "{0} said to go ahead, though its action was not seen to succeed.")
	msgRecoveryWaived = phrase.Define("maintenance.recoveryWaived", "{0} said to go ahead, though it had not recovered.")
)
