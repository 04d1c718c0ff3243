package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
)

const (
	barWidth  = 30
	podsShown = 8
)

// progress prints a drain's events: in a pipe each as a line, and in a terminal as a bar above the pods that are left.
type progress struct {
	*console
	pods []api.DrainedPod
}

func newProgress(out *console, started api.Drain) *progress {
	return &progress{console: out, pods: started.Pods}
}

// see leaves the last event to the summary.
func (p *progress) see(event api.Event) {
	pod := event.Pod
	switch {
	case event.State != drain.Running:
	case pod == nil || pod.State == drain.Stuck, !p.isTerminal && pod.State != drain.Pending && pod.State != drain.Skipped:
		p.say("%s %s", event.Time.Local().Format("15:04:05"), event.Message)
	}
	if !p.isTerminal {
		return
	}
	if pod != nil {
		p.update(*pod)
	}
	p.setStatus(p.status()...)
}

func (p *progress) update(pod api.DrainedPod) {
	if at := slices.IndexFunc(p.pods, func(known api.DrainedPod) bool { return known.UID == pod.UID }); at >= 0 {
		p.pods[at] = pod
	} else {
		p.pods = append(p.pods, pod)
	}
}

// status has those pods first that are held up.
func (p *progress) status() []string {
	byState := lo.GroupBy(p.pods, func(pod api.DrainedPod) drain.PodState { return pod.State })
	left := slices.Concat(byState[drain.Stuck], byState[drain.Blocked], byState[drain.Waiting], byState[drain.Terminating], byState[drain.Pending])
	gone := len(byState[drain.Gone])
	total := gone + len(left)
	filled := barWidth * gone / max(total, 1)
	lines := []string{fmt.Sprintf("[%s%s] %d of %s gone", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), gone, phrase.Count(total, "pod"))}
	for _, pod := range lo.Subset(left, 0, podsShown) {
		lines = append(lines, fmt.Sprintf("  %-11s %s/%s  %s", pod.State, pod.Namespace, pod.Name, pod.Message))
	}
	if len(left) > podsShown {
		lines = append(lines, fmt.Sprintf("  and %d more", len(left)-podsShown))
	}
	return lines
}
