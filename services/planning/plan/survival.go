package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// maxSurvivalNodes bounds the plans that are made for one workload.
const maxSurvivalNodes = 10

// Effect is what the drain of one of its nodes would do to a workload.
type Effect string

// The effects.
const (
	EffectLost       Effect = "lost"
	EffectOutage     Effect = "outage"
	EffectBlocks     Effect = "blocks"
	EffectReduced    Effect = "reduced"
	EffectStartsOver Effect = "startsOver"
	EffectUnknown    Effect = "unknown"
	EffectSurvives   Effect = "survives"
	EffectStays      Effect = "stays"
)

// effects has the worst first, and last the effect on a workload with no running pod.
var effects = []Effect{EffectLost, EffectOutage, EffectBlocks, EffectReduced, EffectStartsOver, EffectUnknown, EffectSurvives, EffectStays, ""}

func (e Effect) worseThan(other Effect) bool {
	return slices.Index(effects, e) < slices.Index(effects, other)
}

// Survival is the worst that the drain of one node would do to a workload, if that drain had all the consent that it needs.
type Survival struct {
	// Effect is empty if no pod of it runs.
	Effect Effect
	// Node is the one whose drain does that, and Findings are that plan's about the workload, one of each code.
	Node     string
	Findings []rules.Finding
	// Checked counts the planned nodes, which are those with most of its pods, of Nodes in all.
	Checked, Nodes int
}

// Survival plans the drain of each node that runs one of a workload's pods.
func (p *Planner) Survival(pods []*cluster.Pod) Survival {
	own, counts := sets.New[types.UID](), map[string]int{}
	for _, pod := range pods {
		if pod.Active() && p.Node(pod.Node) != nil {
			own.Insert(pod.UID)
			counts[pod.Node]++
		}
	}
	nodes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	worst := Survival{Nodes: len(nodes), Checked: min(len(nodes), maxSurvivalNodes)}
	policy := sparingNothing()
	for _, name := range nodes[:worst.Checked] {
		planned := slices.DeleteFunc(p.Check(p.Node(name), policy).Pods, func(pod *Pod) bool { return !own.Has(pod.UID) })
		for _, pod := range planned {
			if effect := pod.effect(); effect.worseThan(worst.Effect) {
				worst.Effect, worst.Node, worst.Findings = effect, name, distinctFindings(slices.Concat([]*Pod{pod}, planned))
			}
		}
	}
	return worst
}

func (p *Pod) effect() Effect {
	switch {
	case !p.Leaves() || p.Has(rules.ServesNode):
		return EffectStays
	case p.Has(rules.BudgetBlocks) || p.Has(rules.BudgetOverlap) || p.Has(rules.CannotMigrate) || p.Has(rules.ComesBack) && p.Severity() == rules.Obstacle:
		return EffectBlocks
	case p.Has(rules.Unmanaged) || p.Has(rules.Orphaned) || slices.ContainsFunc(p.Findings, rules.Finding.LosesWork):
		return EffectLost
	case p.Has(rules.NotWanted):
		return EffectSurvives
	case p.Has(rules.JobRestarts) && p.Fit == Yes:
		return EffectStartsOver
	case p.Has(rules.LastReplica):
		return EffectOutage
	case !p.Replaced || p.Fit == No || p.Stranded() || p.Has(rules.ReturnsWithNode):
		return EffectReduced
	case p.Fit != Yes || p.Has(rules.MayNotBeReplaced) || p.Has(rules.OwnerUnknown):
		return EffectUnknown
	}
	return EffectSurvives
}

func distinctFindings(pods []*Pod) (findings []rules.Finding) {
	seen := sets.New(rules.EvictedFirst)
	for _, pod := range pods {
		for _, finding := range pod.Findings {
			if !seen.Has(finding.Code) {
				findings = append(findings, finding)
			}
			seen.Insert(finding.Code)
		}
	}
	return findings
}

// Narrow returns it as it is told to someone who sees only some namespaces.
func (s Survival) Narrow(sees func(namespace string) bool) Survival {
	s.Findings = narrowFindings(s.Findings, sees)
	return s
}
