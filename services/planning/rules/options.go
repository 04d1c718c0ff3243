package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Options are a drain's options as a request gives them, with kubectl's meaning. Each field has its Option below.
// Check moves those that give consent into a Consent, so they are unset in a Policy and in the record of work under way.
type Options struct {
	// Force, DeleteEmptyDirData and AllowUnreplaced accept their losses for the pods that are there at the request.
	Force              bool `json:"force"`
	DeleteEmptyDirData bool `json:"deleteEmptyDirData"`
	AllowUnreplaced    bool `json:"allowUnreplaced"`
	// GracePeriodSeconds, if nil or negative, keeps each pod's own.
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds"`
	// TimeoutSeconds of 0 is no limit; nil is ten minutes plus the longest grace period.
	TimeoutSeconds *int64 `json:"timeoutSeconds"`
	PodSelector    string `json:"podSelector"`
	// PodNamespaces, unless nil, are the only ones in which PodSelector selects.
	PodNamespaces   []string `json:"podNamespaces,omitzero"`
	DisableEviction bool     `json:"disableEviction"`
	// IgnoreDaemonSets is true if nil.
	IgnoreDaemonSets *bool `json:"ignoreDaemonSets"`
	// MaxParallel caps the pods that are evicted but not yet replaced; 0 is no cap.
	MaxParallel         int  `json:"maxParallel"`
	WaitForReplacements bool `json:"waitForReplacements"`
	// WaitForNewNodes expects an autoscaler to add a node for a pod that fits nowhere, and waits for that.
	WaitForNewNodes bool `json:"waitForNewNodes"`
	// ReplaceFirst restarts a single replica's rollout instead of evicting it.
	ReplaceFirst bool `json:"replaceFirst"`
	// KeepNode has autoscalers leave the node alone while the drain's hold lasts. If it is nil, Policy.KeepsNode decides.
	KeepNode *bool `json:"keepNode,omitempty"`
	// ProtectedPods is wait if empty. EvictProtected names protected pods to evict whatever that says.
	ProtectedPods  ProtectedPods `json:"protectedPods,omitzero"`
	EvictProtected []types.UID   `json:"evictProtected,omitzero"`
	// ConsentFor, unless nil, names the only pods that Force, DeleteEmptyDirData and AllowUnreplaced cover. A controller's
	// UID stands for its pods. ForceFor and UnreplacedFor, unless nil, narrow Force and AllowUnreplaced further.
	ConsentFor    []types.UID `json:"consentFor,omitzero"`
	ForceFor      []types.UID `json:"forceFor,omitzero"`
	UnreplacedFor []types.UID `json:"unreplacedFor,omitzero"`
	// ForceOutFor names the pods that may be removed with no grace period from a node that is not Ready.
	ForceOutFor []types.UID `json:"forceOutFor,omitzero"`

	// DeletesNode is set by a host's down and by a maintenance that replaces nodes, after which Kubernetes deletes the pods that the drain has left.
	DeletesNode bool `json:"-"`
}

// These options are named for the pages that offer them.
const (
	OptionWaitForNewNodes     = "waitForNewNodes"
	OptionWaitForReplacements = "waitForReplacements"
)

// AllOptions declares every option. The audit log's words, and the form's inputs, reading and links, follow from it.
var AllOptions = []Option{
	{
		Name: OptionForce, Section: ConsentSection, Label: "Remove pods that nothing will start again",
		Field: flagField(func(o *Options) *bool { return &o.Force }),
	},
	{
		Name: OptionDeleteEmptyDirData, Section: ConsentSection, Label: "Delete emptyDir data",
		Field: flagField(func(o *Options) *bool { return &o.DeleteEmptyDirData }),
	},
	{
		Name: OptionAllowUnreplaced, Section: ConsentSection, Label: "Remove pods that are not made again, or fit nowhere",
		Field: flagField(func(o *Options) *bool { return &o.AllowUnreplaced }),
	},
	{
		Name: "consentFor", Section: ConsentSection, Label: "Pods whose losses are accepted",
		Field: podsField(func(o *Options) *[]types.UID { return &o.ConsentFor }),
	},
	{
		Name: "forceFor", Section: ConsentSection, Label: "Pods to remove for good",
		Field: podsField(func(o *Options) *[]types.UID { return &o.ForceFor }),
	},
	{
		Name: "unreplacedFor", Section: ConsentSection, Label: "Pods that may go unreplaced",
		Field: podsField(func(o *Options) *[]types.UID { return &o.UnreplacedFor }),
	},
	{
		Name: OptionForceOutFor, Section: ConsentSection, Label: "Pods to force out",
		Field: podsField(func(o *Options) *[]types.UID { return &o.ForceOutFor }),
	},
	{
		Name: OptionEvictProtected, Section: ConsentSection, Label: "Protected pods to evict",
		Field: podsField(func(o *Options) *[]types.UID { return &o.EvictProtected }),
	},
	{
		Name: "protectedPods", Section: MainSection, Label: "Jobs and other protected pods",
		Choices: []Choice{{string(WaitProtected), "Wait for them to finish"}, {string(EvictProtected), "Evict them with the rest"}, {string(RefuseProtected), "Refuse to drain if there are any"}},
		Field:   choiceField(WaitProtected, func(o *Options) *ProtectedPods { return &o.ProtectedPods }),
	},
	{
		Name: "disableEviction", Section: BypassSection, Label: "Delete pods outright, past their PodDisruptionBudgets",
		Field: flagField(func(o *Options) *bool { return &o.DisableEviction }),
	},
	{
		Name: OptionIgnoreDaemonSets, Section: AdvancedSection, Label: "DaemonSet pods", DefaultLabel: "Leave them running", OffLabel: "Refuse to drain if there are any",
		Field: optOutField(func(o *Options) **bool { return &o.IgnoreDaemonSets }),
	},
	{
		Name: OptionWaitForReplacements, Section: AdvancedSection, Label: "Succeed only when the replacements are Ready",
		Field: flagField(func(o *Options) *bool { return &o.WaitForReplacements }),
	},
	{
		Name: OptionWaitForNewNodes, Section: AdvancedSection, Label: "An autoscaler adds nodes for pods that fit nowhere", Help: "Evicts them one at a time until a node has come, and waits until their replacements are Ready.",
		Field: flagField(func(o *Options) *bool { return &o.WaitForNewNodes }),
	},
	{
		Name: "keepNode", Section: AdvancedSection, Label: "Keep the node from autoscalers",
		Choices: []Choice{{"", "If a pod returns with it"}, {"true", "Always"}, {"false", "Never"}},
		Field:   optionalFlagField(func(o *Options) **bool { return &o.KeepNode }),
	},
	{
		Name: "replaceFirst", Section: MainSection, Label: "Replace single replicas first", Help: "Restarts their rollouts, so that they have no gap.",
		Field: flagField(func(o *Options) *bool { return &o.ReplaceFirst }),
	},
	{
		Name: "gracePeriodSeconds", Section: AdvancedSection, Label: "Grace period", DefaultLabel: "each pod's own",
		Field: secondsField("The grace period", func(o *Options) **int64 { return &o.GracePeriodSeconds }),
	},
	{
		Name: "timeoutSeconds", Section: AdvancedSection, Label: "Drain timeout", DefaultLabel: "10 min + grace",
		Field: secondsField("The timeout", func(o *Options) **int64 { return &o.TimeoutSeconds }),
	},
	{
		Name: "maxParallel", Section: AdvancedSection, Label: "Pods at a time", DefaultLabel: "no cap",
		Field: countField("The number of pods at a time", func(o *Options) *int { return &o.MaxParallel }),
	},
	{
		Name: "podSelector", Section: AdvancedSection, Label: "Pod selector", DefaultLabel: "all pods",
		Field: textField(func(o *Options) *string { return &o.PodSelector }),
	},
	{
		Name: "podNamespaces", Section: NoSection, Label: "The pod selector applies in",
		Field: namespacesField(func(o *Options) *[]string { return &o.PodNamespaces }),
	},
}

// IgnoresDaemonSets reads IgnoreDaemonSets with its default.
func (o Options) IgnoresDaemonSets() bool { return o.IgnoreDaemonSets == nil || *o.IgnoreDaemonSets }

// String lists the options that differ from the defaults: flags first, and lists of pods last.
func (o Options) String() string {
	var parts []string
	for _, kinds := range [][]OptionKind{{Flag, OptOut}, {OneOf}, {Text}, {Namespaces}, {Count}, {Seconds}, {Pods}} {
		for _, option := range AllOptions {
			if value := option.Get(o); value != "" && slices.Contains(kinds, option.Kind) {
				parts = append(parts, option.describe(value))
			}
		}
	}
	return strings.Join(parts, ", ")
}

// InWords lists the options that differ from the defaults, as the form words them.
func (o Options) InWords() (parts []string) {
	for _, option := range AllOptions {
		if value := option.Get(o); value != "" {
			parts = append(parts, option.inWords(value))
		}
	}
	return parts
}
