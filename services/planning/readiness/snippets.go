package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// quote keeps a name or a label's value a string, on one line. YAML reads Go's escapes.
func quote(text string) string { return strconv.Quote(text) }

func indent(lines string) string { return "  " + strings.ReplaceAll(lines, "\n", "\n  ") }

// manifest follows the object's name with more lines. Indented ones go on with its metadata.
func manifest(apiVersion, kind, namespace, name, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  namespace: %s\n  name: %s\n%s\n", apiVersion, kind, quote(namespace), quote(name), rest)
}

// patchBudget is empty for a budget that an operator would write back.
func patchBudget(budget *cluster.Budget, spec string) string {
	if len(budget.Owners) > 0 {
		return ""
	}
	return manifest("policy/v1", "PodDisruptionBudget", budget.Namespace, budget.Name, "spec:\n"+indent(spec))
}

// patchMinimum is empty for an autoscaler that an operator would write back.
func patchMinimum(namespace string, autoscaler *cluster.HorizontalAutoscaler, replicas int) string {
	if autoscaler.Controlled {
		return ""
	}
	spec := fmt.Sprintf("minReplicas: %d\nmaxReplicas: %d", replicas, max(replicas, autoscaler.MaxReplicas))
	return manifest("autoscaling/v2", "HorizontalPodAutoscaler", namespace, autoscaler.Name, "spec:\n"+indent(spec))
}

// patchTemplate has no snippet unless the workload is one that rolls an edit out, and that no operator would write back.
func (s subject) patchTemplate(advice, spec, template string) Fix {
	workload, _ := s.builder.model.WorkloadOf(s.PodMeta)
	rollsOut := s.builder.model.DeploymentOf(s.PodMeta) != nil || workload != nil && s.Owner.Is(appsv1.GroupName, "StatefulSet")
	if !rollsOut || s.controller.Controlled {
		return Fix{Advice: advice}
	}
	object := rules.WorkloadOf(s.Pod)
	effect := " The change restarts its pods."
	if s.controller.OnDelete {
		effect = " Its update strategy is OnDelete, so each pod changes only once you delete it."
	}
	return Fix{
		Advice:  advice + effect,
		Snippet: manifest("apps/v1", object.Kind, object.Namespace, object.Name, "spec:\n"+indent(spec+"template:\n"+indent(template))),
	}
}

// patchAnnotations gives each key one value, which is in YAML.
func (s subject) patchAnnotations(advice, value string, keys ...string) Fix {
	lines := lo.Map(keys, func(key string, _ int) string { return key + ": " + value })
	annotations := indent("annotations:\n" + indent(strings.Join(lines, "\n")))
	if s.Owner == nil {
		return Fix{advice, manifest("v1", "Pod", s.Namespace, s.Name, annotations)}
	}
	return s.patchTemplate(advice, "", "metadata:\n"+annotations)
}

// patchSpread honors taints, since a cordoned node would else stay a domain and leave the evicted pod Pending.
func (s subject) patchSpread(advice, spec, topologyKey string) Fix {
	selector := s.controller.Selector.Set()
	if len(selector) == 0 {
		return Fix{Advice: advice}
	}
	lines := []string{"maxSkew: 1", "whenUnsatisfiable: DoNotSchedule", "nodeTaintsPolicy: Honor"}
	if s.Labels.Has(appsv1.DefaultDeploymentUniqueLabelKey) {
		// Otherwise the old pods of a rollout count too, and the new ones may end up together.
		lines = append(lines, "matchLabelKeys: ["+appsv1.DefaultDeploymentUniqueLabelKey+"]")
	}
	lines = append(lines, "labelSelector:", "  matchLabels:")
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		lines = append(lines, "    "+quote(key)+": "+quote(selector[key]))
	}
	constraint := "- topologyKey: " + topologyKey + "\n" + indent(strings.Join(lines, "\n"))
	return s.patchTemplate(advice, spec, "spec:\n"+indent("topologySpreadConstraints:\n"+constraint))
}
