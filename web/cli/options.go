package cli

import (
	"math"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// drainOptions has kubectl's flags first. None is read from the environment, where consent would outlast its occasion.
type drainOptions struct {
	Force              bool           `env:"-" help:"Remove pods that nothing will start again."`
	DeleteEmptyDirData bool           `env:"-" name:"delete-emptydir-data" help:"Remove pods with emptyDir data, which is lost."`
	IgnoreDaemonSets   bool           `env:"-" name:"ignore-daemonsets" default:"true" help:"Leave DaemonSets' pods running. With =false, refuse a node that has any."`
	DisableEviction    bool           `env:"-" help:"Delete pods outright, past their PodDisruptionBudgets."`
	GracePeriod        *int64         `env:"-" placeholder:"SECONDS" help:"The time for each pod to stop. By default, or if negative, its own."`
	Timeout            *time.Duration `env:"-" placeholder:"DURATION" help:"When to give up; 0 is never. By default 10m plus the longest grace period."`
	PodSelector        string         `env:"-" placeholder:"SELECTOR" help:"Remove only the pods with these labels."`

	AllowUnreplaced     bool   `env:"-" help:"Remove pods that are not made again, or fit nowhere."`
	ProtectedPods       string `env:"-" placeholder:"CHOICE" help:"For Jobs and pods that ask not to be evicted: wait (the default), evict or refuse."`
	ReplaceFirst        bool   `env:"-" help:"Restart the rollout of a single replica, so that it has no gap."`
	WaitForReplacements bool   `env:"-" help:"Succeed only when the replacements are Ready."`
	WaitForNewNodes     bool   `env:"-" help:"Expect an autoscaler to add nodes for pods that fit nowhere."`
	MaxParallel         int    `env:"-" placeholder:"PODS" help:"The most pods that are evicted and not yet replaced."`
	KeepNode            *bool  `env:"-" help:"Keep the node from autoscalers. By default, if a pod returns with it."`
}

func (o drainOptions) request() rules.Options {
	options := rules.Options{
		Force: o.Force, DeleteEmptyDirData: o.DeleteEmptyDirData, IgnoreDaemonSets: &o.IgnoreDaemonSets, DisableEviction: o.DisableEviction,
		GracePeriodSeconds: o.GracePeriod, PodSelector: o.PodSelector, AllowUnreplaced: o.AllowUnreplaced, ProtectedPods: rules.ProtectedPods(o.ProtectedPods),
		ReplaceFirst: o.ReplaceFirst, WaitForReplacements: o.WaitForReplacements, WaitForNewNodes: o.WaitForNewNodes, MaxParallel: o.MaxParallel, KeepNode: o.KeepNode,
	}
	if o.Timeout != nil {
		// Less than a second must not become 0, which is no limit.
		options.TimeoutSeconds = new(int64(math.Ceil(o.Timeout.Seconds())))
	}
	return options
}

// flagsToAdd says how to give the consent that a refusal has offered.
func (o drainOptions) flagsToAdd(offered rules.Options) string {
	flags := lo.Compact([]string{
		lo.Ternary(offered.Force && !o.Force, "--force", ""),
		lo.Ternary(offered.DeleteEmptyDirData && !o.DeleteEmptyDirData, "--delete-emptydir-data", ""),
		lo.Ternary(offered.AllowUnreplaced && !o.AllowUnreplaced, "--allow-unreplaced", ""),
	})
	if len(flags) == 0 || len(offered.ForceOutFor)+len(offered.EvictProtected) > 0 {
		return "To accept that, run it in a terminal, which asks."
	}
	return "To accept that, add " + strings.Join(flags, " ") + "."
}
