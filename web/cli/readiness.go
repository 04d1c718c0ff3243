package cli

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/web/cli/client"
)

type readinessCommand struct {
	FailOn        []readiness.Severity `env:"-" enum:"blocks,outage,loss,slows" default:"blocks" help:"Exit with 3 on a finding of these severities: blocks, outage, loss, slows."`
	Namespace     string               `env:"-" short:"n" placeholder:"NAME" help:"Only the findings of this namespace."`
	TargetVersion string               `env:"-" placeholder:"VERSION" help:"Also find the kubelets that a control plane of this version would not support."`
	destination
}

func (c *readinessCommand) Run(ctx context.Context) error {
	if len(c.FailOn) == 0 {
		return errors.New("--fail-on names no severity, so nothing could fail")
	}
	return c.open(ctx, fleet.Readiness, func(s session) error {
		report, err := c.read(ctx, s.api)
		if err != nil {
			return err
		}
		printJSON(s.console, report)
		return c.judge(s.console, report)
	})
}

func (c *readinessCommand) read(ctx context.Context, server *client.Client) (report api.Readiness, err error) {
	query := url.Values{"namespace": {c.Namespace}, "targetVersion": {c.TargetVersion}, "limit": {"5000"}}
	rows := []api.ReadinessRow{}
	for {
		query.Set("offset", strconv.Itoa(len(rows)))
		if report, err = client.Get[api.Readiness](ctx, server, "/readiness?"+query.Encode()); err != nil {
			return report, err
		}
		if rows = append(rows, report.Items...); len(rows) >= report.Total {
			report.Items = rows
			return report, nil
		}
	}
}

// judge prints the most severe last, where a terminal shows them.
func (c *readinessCommand) judge(out *console, report api.Readiness) error {
	for _, row := range slices.Backward(report.Items) {
		subject := lo.Ternary(row.Workload == nil, phrase.List(row.Nodes, ", "), lo.FromPtr(row.Namespace)+"/"+lo.FromPtr(row.Workload))
		out.say("%-6s  %s: %s", row.Severity, subject, row.Message)
		if row.Accepted != nil {
			out.say("        Accepted: %s", *row.Accepted)
		} else if row.Fix != "" {
			out.say("        %s", row.Fix)
		}
	}
	for _, warning := range report.Warnings {
		out.warn("! %s", warning)
	}
	failing := lo.CountBy(report.Items, func(row api.ReadinessRow) bool { return row.Accepted == nil && slices.Contains(c.FailOn, row.Severity) })
	severities := lo.Map(c.FailOn, func(severity readiness.Severity, _ int) string { return string(severity) })
	out.say("%s, %d of them failing (%s).", phrase.Count(len(report.Items), "finding"), failing, strings.Join(severities, ", "))
	switch {
	case failing > 0:
		return exitStopped
	case report.Incomplete, lo.Some(report.Truncated, c.FailOn):
		return errors.New("not everything could be checked, so this is no pass")
	}
	return nil
}
