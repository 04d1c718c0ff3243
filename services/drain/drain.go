// Package drain empties one node, durably. A drain is a stored record that the elected replica advances
// in steps, so a restart is only the next step, and it succeeds only on a fresh read from the API server.
package drain

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// State is where a drain stands.
type State string

// The states of a drain.
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// PodState is where one pod stands.
type PodState string

// The states of a pod.
const (
	Pending     PodState = "pending"
	Blocked     PodState = "blocked"
	Terminating PodState = "terminating"
	Gone        PodState = "gone"
	Skipped     PodState = "skipped"
	// Waiting is a protected pod that is left to finish.
	Waiting PodState = "waiting"
	// Stuck is a pod for which waiting won't help.
	Stuck PodState = "failed"
)

// Drain is the stored record.
type Drain struct {
	ID      string    `json:"id"`
	Node    string    `json:"node"`
	NodeUID types.UID `json:"nodeUID"`
	By      string    `json:"by"`
	// ByGroups were those of By, so that Kubernetes can be asked again before each pod.
	ByGroups access.Groups `json:"byGroups,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Options  rules.Options `json:"options"`
	Consent  rules.Consent `json:"consent,omitempty"`
	// DespiteFreezes are those that don't stop it.
	DespiteFreezes freeze.Override `json:"despiteFreezes,omitempty"`
	// ByPolicy is set if By is a policy, and no person.
	ByPolicy bool `json:"byPolicy,omitempty"`
	// Holder is the automation that the drain and its hold belong to, if any.
	Holder cluster.Holder `json:"holder,omitzero"`
	// KeepsNode and ExcludesFromLoadBalancers are what its hold asks for.
	KeepsNode                 bool `json:"keepsNode,omitempty"`
	ExcludesFromLoadBalancers bool `json:"excludesFromLoadBalancers,omitempty"`
	// NewNodes is zero unless it waits for new nodes.
	NewNodes NewNodes `json:"newNodes,omitzero"`
	// EvictionVersion is the group and version that discovery gave.
	EvictionVersion string `json:"evictionVersion,omitempty"`

	State   State          `json:"state"`
	Message phrase.Message `json:"message"`
	// WithoutNames is only in records of format 2, which stored a second text for tenants.
	WithoutNames string    `json:"withoutNames,omitempty"`
	Started      time.Time `json:"started"`
	Deadline     time.Time `json:"deadline,omitzero"`
	Ended        time.Time `json:"ended,omitzero"`
	// Cordoned is set once the drain has placed its hold.
	Cordoned bool `json:"cordoned,omitempty"`
	// Restored is set while it is from a backup, and waits for a person to resume it.
	Restored bool `json:"restored,omitempty"`
	// Refusal is why the hold could not be placed.
	Refusal *Refusal `json:"refusal,omitempty"`

	Pods []Pod `json:"pods"`
	// Volumes are still attached, though their pods are gone.
	Volumes      []string  `json:"volumes,omitempty"`
	VolumesSince time.Time `json:"volumesSince,omitzero"`
	// WaitingSince is set while it waits for protected pods.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Standstill is empty unless it holds back pods for a freeze or a pause. StoppedBy are the freezes that have ended, and make it wait for Resume.
	Standstill Standstill      `json:"standstill,omitempty"`
	StoppedBy  freeze.Override `json:"stoppedBy,omitempty"`
	// TimeoutPausedSince is set while the timeout stands still. Waited is how long such spells have put off the Deadline.
	TimeoutPausedSince time.Time     `json:"timeoutPausedSince,omitzero"`
	Waited             time.Duration `json:"waited,omitempty"`
	// WindowClosedSince is set while it waits for its maintenance's window.
	WindowClosedSince time.Time `json:"windowClosedSince,omitzero"`
	// Emptied is set while the last fresh read showed no pod left. NodeDeleted is set if the Node was deleted after that.
	Emptied     bool `json:"emptied,omitempty"`
	NodeDeleted bool `json:"nodeDeleted,omitempty"`
	// Following is set after its end, while its pods' outcomes are still kept current.
	Following bool `json:"following,omitempty"`
	// Seq is the number of the last event.
	Seq int64 `json:"seq"`
	// OtherVolumes counts those that Narrow has left out of Volumes.
	OtherVolumes int `json:"-"`
}

// checkedPolicy is the drain's options together with its consent.
func (d *Drain) checkedPolicy() (rules.Policy, error) {
	policy, err := d.Options.Check()
	policy.Consent, policy.InMaintenance = d.Consent, d.Holder.Kind == cluster.ByMaintenance
	return policy, err
}

func (d *Drain) requester() access.Caller {
	requester := access.Requester(d.By, d.ByGroups)
	requester.IsPolicy = d.ByPolicy
	return requester
}

// OptionsWithConsent are the options as the API and the pages show them.
func (d *Drain) OptionsWithConsent() rules.Options { return d.Options.Accepting(d.Consent) }

// Refusal carries an error from the acting replica back to the one that was asked.
type Refusal struct {
	Code      string `json:"code"`
	Forbidden bool   `json:"forbidden,omitempty"`
}

// Pod is one pod's part in a drain.
type Pod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Workload  string    `json:"workload,omitempty"`
	// Team is the value of its owner label.
	Team    string         `json:"team,omitempty"`
	State   PodState       `json:"state"`
	Message phrase.Message `json:"message,omitzero"`
	// NextStep is what a person can do about a pod that remains.
	NextStep    phrase.Message `json:"nextStep,omitzero"`
	Replacement *Replacement   `json:"replacement,omitempty"`

	// Owner is set if a controller is expected to replace the pod.
	Owner *cluster.Owner `json:"owner,omitempty"`
	// Before tells the controller's earlier pods from the replacement.
	Before CreationMark `json:"before,omitzero"`
	// Restart is set if the pod is replaced by a rollout, and never evicted.
	Restart Restart `json:"restart,omitzero"`
	// EvictionGroup orders evictions: none of a later group starts while an earlier pod remains.
	EvictionGroup int `json:"turn,omitempty"`
	// Evicted is set once the API server has accepted this drain's request.
	Evicted bool `json:"evicted,omitempty"`
	// Arrived is set for a pod that came after the drain began.
	Arrived bool `json:"arrived,omitempty"`
	// NonRetryable is set when the pod is stuck for another reason than consent.
	NonRetryable bool `json:"hopeless,omitempty"`
	// MayReturn is set if the cordon doesn't keep its replacement off the node.
	MayReturn bool `json:"mayReturn,omitempty"`
	// GoneAt is when it was seen gone, or failed.
	GoneAt time.Time `json:"goneAt,omitzero"`
	// Unconfirmed is set if it went while the node's kubelet could not say that it had stopped.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	Protected bool `json:"protected,omitempty"`
	// Finished is set if it ended by itself, and Unowned if it ran and nothing would start it again.
	Finished bool `json:"finished,omitempty"`
	Unowned  bool `json:"unowned,omitempty"`
	// ServesNode is set if an operator starts it again once the node is uncordoned.
	ServesNode bool `json:"servesNode,omitempty"`
	// Failed is set if its run failed by itself while the drain waited. It is then left on the node.
	Failed bool `json:"failed,omitempty"`
	// Unanswered is set if the drain ended before the API server had answered its eviction.
	Unanswered bool `json:"unanswered,omitempty"`
	// LeftOut is set if only the pod selector keeps it on the node.
	LeftOut bool `json:"leftOut,omitempty"`
	// JobIndex is its completion index in an Indexed Job.
	JobIndex string `json:"jobIndex,omitempty"`
	// ReturnsWithNode and AtRisk are from the plan: its replacement needs this node, or is not certain to be made and to fit.
	ReturnsWithNode bool `json:"returnsWithNode,omitempty"`
	AtRisk          bool `json:"atRisk,omitempty"`
	// Pinned is set if it fits on no other node, and selects this one by name.
	Pinned bool `json:"pinned,omitempty"`
	// AdmissionDoubt is why the plan expected that its replacement might be refused.
	AdmissionDoubt string `json:"admissionDoubt,omitempty"`
	// Result is set from its eviction on, but counts only once it has ended.
	Result Result `json:"result,omitzero"`
}

// Event is one step of a drain's history.
type Event struct {
	Seq     int64          `json:"seq"`
	Time    time.Time      `json:"time"`
	State   State          `json:"state"`
	Message phrase.Message `json:"message,omitzero"`
	Pod     *Pod           `json:"pod,omitempty"`
	// WithoutNames means what Drain.WithoutNames does.
	WithoutNames string `json:"withoutNames,omitempty"`
}

// Key is namespace/name.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Remains reports whether the pod should go and has not.
func (p *Pod) Remains() bool { return p.State != Gone && p.State != Skipped }

func (p *Pod) leaving() bool { return p.isStopping() || p.hasEnded() }

func (p *Pod) isStopping() bool { return p.State == Terminating }

func (p *Pod) hasEnded() bool { return p.State == Gone || p.Failed }
