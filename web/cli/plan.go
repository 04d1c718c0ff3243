package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/web/cli/client"
)

type planCommand struct {
	Nodes []string `arg:"" name:"node" help:"The nodes to drain together."`
	drainOptions
	destination
}

func (c *planCommand) Run(ctx context.Context) error {
	return c.open(ctx, fleet.Plan, func(s session) error {
		planned, err := s.showPlan(ctx, api.PlanRequest{Nodes: lo.Map(c.Nodes, func(name string, _ int) string { return nodeName(name) }), Options: c.request()})
		if err != nil {
			return err
		}
		printJSON(s.console, planned)
		return lo.Ternary(planned.Verdict == plan.Blocked, exitStopped, exitOK)
	})
}

// showPlan ends with the verdict, which a terminal then shows however many pods there are.
func (s session) showPlan(ctx context.Context, request api.PlanRequest) (api.Plan, error) {
	planned, err := client.Read[api.Plan](ctx, s.api, http.MethodPost, "/plans", request)
	if err != nil {
		return planned, err
	}
	staying, leaving := lo.FilterReject(planned.Pods, func(pod api.PlannedPod, _ int) bool { return pod.Action == rules.Skip })
	slices.SortStableFunc(leaving, func(a, b api.PlannedPod) int { return weightOf(a) - weightOf(b) })
	width := lo.Max(lo.Map(leaving, func(pod api.PlannedPod, _ int) int { return len(pod.Namespace) + 1 + len(pod.Name) }))
	for _, pod := range leaving {
		s.say("%-*s  %s", width, pod.Namespace+"/"+pod.Name, describeFate(pod))
		for _, reason := range pod.Reasons {
			s.say("    %s", describeReason(reason))
		}
	}
	for _, warning := range planned.Warnings {
		s.say("! %s", describeReason(warning))
	}
	counts := []string{phrase.Count(len(leaving), "pod") + " to remove", phrase.Count(len(staying), "pod") + " to leave"}
	if planned.OtherPods > 0 {
		counts = append(counts, phrase.Count(planned.OtherPods, "pod")+" of other tenants")
	}
	if remarks := lo.CountBy(leaving, func(pod api.PlannedPod) bool { return weightOf(pod) > 0 }) + len(planned.Warnings); remarks > 0 {
		counts = append(counts, phrase.Count(remarks, "remark")+" above")
	}
	s.say("%s in %s: %s (%s).", phrase.List(request.Nodes, ", "), s.cluster, describeVerdict(planned), strings.Join(counts, ", "))
	return planned, nil
}

// weightOf puts the pods that block last, next to the verdict.
func weightOf(pod api.PlannedPod) int {
	if lo.SomeBy(pod.Reasons, func(reason api.Reason) bool { return reason.Blocks }) {
		return 2
	}
	return min(len(pod.Reasons), 1)
}

func describeReason(reason api.Reason) string {
	return lo.Ternary(reason.Blocks, "BLOCKS: ", "") + reason.Message
}

func describeVerdict(planned api.Plan) string {
	switch {
	case planned.Verdict == plan.Ready:
		return "Can drain"
	case planned.Verdict == plan.Waits:
		return "Will wait"
	case planned.NeedsOnlyConsent:
		return "Needs consent"
	}
	return "Blocked"
}

func describeFate(pod api.PlannedPod) string {
	fate := "it is not known where it fits"
	switch {
	case !pod.Replaced:
		fate = "not made again"
	case pod.Fit == plan.No:
		fate = "fits nowhere"
	case pod.Fit == plan.Yes && pod.Destination != nil:
		fate = "moves, likely to " + *pod.Destination
	case pod.Fit == plan.Yes:
		fate = "moves"
	}
	switch pod.Action {
	case rules.Wait:
		return "is waited for"
	case rules.NeedsConsent:
		return "needs consent; " + fate
	default:
		return fate
	}
}
