package rules

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// declaredCodes reads the source, so that a new code can't be left out of a test.
func declaredCodes(t *testing.T) []Code {
	source, err := os.ReadFile("finding.go")
	if err != nil {
		t.Fatal(err)
	}
	var codes []Code
	for _, match := range regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1) {
		codes = append(codes, Code(match[1]))
	}
	return codes
}

// The tests of the rules check the full messages.
func TestEveryCodeHasWords(t *testing.T) {
	budget := healthyBudget("web", 0)
	examples := map[Code]struct {
		severity  Severity
		arguments Arguments
		short     string
	}{
		Protected:            {Delay, Protection{RunsToEnd: true}, "Waits for a pod"},
		JobFails:             {Warning, JobForecast{Effect: OutOfRetries}, "Job would fail"},
		JobRestarts:          {Warning, JobForecast{}, ""},
		RunLost:              {Obstacle, OwnedBy{}, "Work would be lost"},
		NotWanted:            {Warning, NoLongerWanted{}, ""},
		NotAdmitted:          {Obstacle, ReplicaFailure{}, "Pod not made again"},
		WaitsForOrdinal:      {Obstacle, Predecessor{}, "Pod not made again"},
		MayNotBeReplaced:     {Warning, UnreadableResource{}, "Replacement unknown"},
		OwnerUnknown:         {Note, OwnedBy{}, "Replacement unknown"},
		RestartMayBeUndone:   {Warning, DeploymentOwner{}, ""},
		PodsLeftOut:          {Warning, PodCount{}, "Pods left out"},
		TooManyPods:          {Obstacle, PodCount{}, "Too many pods"},
		NotSelected:          {},
		RunsAction:           {},
		NeedsNewNode:         {Delay, nil, "Needs a new node"},
		Mirror:               {},
		Finished:             {},
		Terminating:          {},
		DaemonSet:            {Obstacle, OwningDaemonSet{}, "Needs consent"},
		Orphaned:             {Warning, OwningDaemonSet{}, ""},
		Unmanaged:            {Obstacle, nil, "Needs consent"},
		EmptyDir:             {Obstacle, EmptyDirs{}, "Needs consent"},
		ReplacedFirst:        {Note, Rollout{}, ""},
		CannotReplaceFirst:   {Warning, ExclusiveClaim{}, ""},
		NoRoomBeside:         {Obstacle, nil, "No room beside it"},
		MayNotRestart:        {Obstacle, nil, "No permission"},
		BudgetWaits:          {Delay, BudgetForecast{Budget: budget, State: ClosedNow}, `PodDisruptionBudget "web"`},
		BudgetBlocks:         {Obstacle, BudgetForecast{Budget: budget, State: NeedsAllPods}, `PodDisruptionBudget "web"`},
		BudgetOverlap:        {Obstacle, OverlappingBudgets{}, "PodDisruptionBudgets overlap"},
		BudgetBypassed:       {Warning, BypassedBudgets{[]*cluster.Budget{budget}}, ""},
		FitsNowhere:          {Obstacle, Placement{Cause: scheduling.NoFeasibleNode}, "Pod fits nowhere"},
		EvictedFirst:         {},
		Crowded:              {Obstacle, Placement{Cause: scheduling.NoNodeLeft}, "Not enough room"},
		OrderDependent:       {Warning, Placement{Cause: scheduling.DependsOnOrder}, "Fit unknown"},
		Preemption:           {Warning, Placement{Cause: scheduling.MayPreempt}, "Fit unknown"},
		NotModelled:          {Warning, Placement{Cause: scheduling.TooLarge}, "Fit unknown"},
		ReturnsWithNode:      {Warning, Placement{Cause: scheduling.LocalVolume}, ""},
		ComesBack:            {Obstacle, Placement{Cause: scheduling.PinnedToRemovedNode}, "Pod is pinned"},
		LastReplica:          {Warning, ReadyReplicas{}, "Causes an outage"},
		LongGrace:            {Warning, GraceAndTimeout{}, ""},
		DoNotEvict:           {Warning, Annotation{}, ""},
		Autoscaled:           {Warning, Autoscaler{}, ""},
		BeingRemoved:         {Warning, Remover{}, "Node is going"},
		ServesNode:           {Note, OperatorOfNode{}, ""},
		CannotMigrate:        {Obstacle, Unmovable{}, "Machine can't migrate"},
		SharesVolume:         {Warning, ClaimUsers{}, "Volume is shared"},
		Resized:              {Note, NewRequests{}, ""},
		BudgetShutsAtMinimum: {Note, AutoscalerMinimum{budget, &cluster.HorizontalAutoscaler{}}, ""},
		NodeNotReady:         {Delay, NotReady{}, "Node not ready"},
		ForcedOut:            {Obstacle, ForcedPods{}, "Pods forced out"},
		AlreadyCordoned:      {Note, CordonedBy{}, ""},
		ControlPlaneLost:     {Warning, ControlPlaneLeft{}, ""},
		LastSchedulable:      {Warning, NoStandIn{}, ""},
		MemberOut:            {Warning, MembersOut{}, ""},
		NodeTaken:            {Obstacle, OtherWork{"A drain of a is already running."}, "Other work has it"},
		Frozen:               {Obstacle, Freeze{phrase.StoredText("The cluster is frozen.")}, "Frozen"},
		OtherTenants:         {Warning, OthersPods{}, "Other tenants"},
		Unreadable:           {Delay, nil, "PodDisruptionBudgets unknown"},
	}
	if declared := slices.Sorted(slices.Values(declaredCodes(t))); !slices.Equal(declared, slices.Sorted(maps.Keys(examples))) {
		t.Errorf("the examples are not one for each of %v", declared)
	}
	for code, example := range examples {
		finding := Finding{Code: code, Severity: example.severity, Arguments: example.arguments}
		if !strings.HasSuffix(finding.Message(), ".") {
			t.Errorf("%s has the message %q", code, finding.Message())
		}
		if finding.Short() != example.short || finding.BearsOnOutcome() != (example.short != "") {
			t.Errorf("%s has the short message %q, want %q", code, finding.Short(), example.short)
		}
	}
}

func TestEveryPlacementHasItsSentence(t *testing.T) {
	want := map[scheduling.Cause]string{
		scheduling.PinnedToRemovedNode:  "It will come back: its template names related, which a cordon doesn't stop.",
		scheduling.PinnedToOtherNode:    "Its template names node related, so the scheduler has no say.",
		scheduling.BoundByController:    "Its controller chose this node for it, and may start it here again.",
		scheduling.LocalVolume:          "It returns with the node: its volume related is local. It is down until then.",
		scheduling.OtherScheduler:       "It uses scheduler own, whose rules the plan doesn't know.",
		scheduling.SchedulingGates:      "It has scheduling gates, which its controller lifts.",
		scheduling.SchedulingGroup:      "It is scheduled together with its group, whose rules the plan doesn't know.",
		scheduling.Resized:              "A VerticalPodAutoscaler sets the requests of its replacement, and Nodeyard can't see the recommendation.",
		scheduling.ResourceClaims:       "It has resource claims, whose devices the plan doesn't count.",
		scheduling.ServedByDRA:          "It requests own, which DRA serves from devices that the plan doesn't count.",
		scheduling.EphemeralVolume:      "Its ephemeral volume own has to be provisioned anew.",
		scheduling.InlineVolume:         "It mounts disk own without a claim, so the plan can't tell where that may attach.",
		scheduling.NamespacesUnreadable: "Its affinity selects namespaces, which Nodeyard may not list.",
		scheduling.VolumesUnreadable:    "It has a volume, and Nodeyard may not list claims, volumes or csinodes.",
		scheduling.UnboundClaim:         "Its claim related is missing, unbound or being deleted.",
		scheduling.ZoneLabelledVolume:   "Its volume related is confined by zone labels instead of node affinity.",
		scheduling.VolumeLimit:          "The nodes that have room may be at their limit of attached volumes, or lack the driver.",
		scheduling.TooLarge:             "The plan is too large to be sure of every pod. Plan fewer nodes.",
		scheduling.MayReturn:            "No other node is sure to take it, so it is likely to come back to this one.",
		scheduling.MayPreempt:           "It may fit only by preempting pods of lower priority.",
		scheduling.OthersMayPreempt:     "It depends on which pods Job/related preempts.",
		scheduling.DependsOnOrder:       "Whether it fits depends on where the other pods go, and in what order.",
		scheduling.NoNodeLeft:           "With the other pods placed, no node is left for it. There is no other node. In another order it may fit, perhaps at another pod's cost.",
		scheduling.NoFeasibleNode:       "It fits nowhere. There is no other node.",
	}
	for cause := scheduling.NoCause + 1; cause <= scheduling.NoFeasibleNode; cause++ {
		got := Finding{Arguments: Placement{Cause: cause, Related: Object{Kind: "Job", Name: "related"}, NameInSpec: "own"}}.Message()
		if got == "" || got != want[cause] {
			t.Errorf("got  %q\nwant %q", got, want[cause])
		}
	}
}

func TestRejectionsAreListedByCountAndThenByName(t *testing.T) {
	got := describeRejections(map[scheduling.Rejection]int{
		{Filter: scheduling.Resources, Name: "memory"}: 3,
		{Filter: scheduling.Resources, Name: "pods"}:   2,
		{Filter: scheduling.Taint, Name: "gpu"}:        2,
		{Filter: scheduling.Passed}:                    1,
		{Filter: scheduling.NodeNotReady}:              1,
		{Filter: scheduling.NodeUnschedulable}:         1,
		{Filter: scheduling.NodeAffinity}:              1,
		{Filter: scheduling.VolumeAffinity}:            1,
		{Filter: scheduling.HostPort}:                  1,
		{Filter: scheduling.PodAntiAffinity}:           1,
		{Filter: scheduling.TopologySpread}:            1,
		{Filter: scheduling.PodAffinity}:               1,
	})
	const want = "0/16 nodes: 3 too little memory, 2 taint gpu, 2 too many pods, 1 cordoned, 1 host port taken, 1 needed by its other replicas, 1 not ready, " +
		"1 out of its volume's reach, 1 outside its node selector or affinity, 1 pod affinity, 1 pod anti-affinity, 1 topology spread"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAHeadlineNamesItsObjectOnce(t *testing.T) {
	f := newFixture()
	for want, finding := range map[string]Finding{
		"shop/web: It is already terminating.":                                 AboutPod(f.bare(), Terminating, Note, nil),
		"Karpenter may terminate a once it is empty, unless the node is kept.": aboutNode(f.Node("a"), Autoscaled, Warning, Autoscaler{Name: "Karpenter"}),
	} {
		if got := (Headline{finding}).Message(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
