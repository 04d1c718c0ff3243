package fleet

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/query/live"
	"github.com/nodeyard/nodeyard/services/timeline"
)

func (b *builder) reads(context.Context) error {
	monitor, err := usage.NewMonitor(b.conn, b.Model)
	if err != nil {
		return err
	}
	archive, err := usage.NewPrometheus(b.config.PrometheusURL, b.config.PrometheusTokenFile, b.conn.ID)
	if err != nil {
		return err
	}
	survey := usage.NewSurvey(monitor)
	disks := usage.NewDiskMonitor(b.conn, b.Model, b.config.DiskStats)
	history := usage.NewRecorder(b.Model, monitor, archive)
	config := b.config.Timeline
	config.Clock = b.clock
	b.Timeline = timeline.New(config, b.Store, timeline.Sources{
		Model: b.Model, Drains: b.Drains, Maintenances: b.Maintenances, Audit: b.Audit.Since, History: history.HourBefore,
	})
	verdicts := cache.NewCache(b.Model)
	editions := live.NewPublisher(append(
		b.Policies.Changes(), b.Freezes.Changes(),
		b.Model.Changes(), b.Model.EventChanges(), monitor.Changes(), disks.Changes(), verdicts.Changes(),
		b.Drains.Changes(), b.Disruptions.MemberChanges(), b.Maintenances.Changes(), b.Hosts.Changes(), b.AutoCordon.Changes(),
		b.Timeline.Changes(), b.Store.HealthChanges(), b.chat.Changes(),
	)...)
	switch b.config.Command {
	case "":
		b.start(monitor.Run, survey.Run, disks.Run, history.Run, b.Timeline.Run, verdicts.Run, editions.Run)
	case Readiness:
		b.start(verdicts.Run)
	default:
	}

	b.Metrics = []prometheus.Collector{usage.NewExporter(b.conn.ID, b.Model, monitor), b.Timeline.Metrics(), b.chat.Metrics(), b.Maintenances.Metrics(), b.Policies.Metrics(), b.Freezes.Metrics()}
	b.Query = query.New(query.Sources{
		ClusterName: b.ClusterName, ClusterID: b.ClusterID, Operations: b.Operations, Store: b.Store, Editions: editions, Chat: b.chat,
		Model: b.Model, Usage: monitor, Averages: survey.Averages, Disks: disks, History: history, Drainable: verdicts, Timeline: b.Timeline,
		Nodes: b.Nodes, Drains: b.Drains, Guard: b.Disruptions.Guard, Maintenances: b.Maintenances, Hosts: b.Hosts, Health: b.AutoCordon, Onboard: b.Onboard, Embeds: b.Embeds,
		Freezes: b.Freezes, Policies: b.Policies, Patching: b.Patching, Links: b.config.Links,
	})
	return nil
}
