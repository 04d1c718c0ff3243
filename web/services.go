package web

import (
	"context"
	"errors"
	"sync"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/embeds"
	"github.com/nodeyard/nodeyard/services/health"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/onboard"
	"github.com/nodeyard/nodeyard/services/overview"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/usage"
)

// wiring builds the services, lowest first, and collects the loops that they need.
type wiring struct {
	*Server
	conn *cluster.Connection
	key  access.Key
	chat *notify.Chat
	// acts run only on the elected replica.
	acts []func(context.Context, *store.Term)
}

func (s *Server) buildServices(ctx context.Context, conn *cluster.Connection, key access.Key) error {
	w := &wiring{Server: s, conn: conn, key: key, chat: notify.NewChat(s.config.NotifyURL, conn.Name, s.listener.URL())}
	for _, build := range []func(context.Context) error{w.base, w.drains, w.reading, w.maintenance, w.hosts} {
		if err := build(ctx); err != nil {
			return err
		}
	}
	if s.services.Policy.ReadOnly {
		w.loop(s.services.Hosts.NoticeSilence)
	} else {
		w.loop(func(ctx context.Context) { s.store.Lead(ctx, w.act) })
	}
	return nil
}

func (w *wiring) loop(loops ...func(context.Context)) { w.loops = append(w.loops, loops...) }

func (w *wiring) act(ctx context.Context, term *store.Term) {
	var acting sync.WaitGroup
	for _, act := range w.acts {
		acting.Go(func() { act(ctx, term) })
	}
	acting.Wait()
}

func (w *wiring) base(ctx context.Context) (err error) {
	v := &w.services
	model, follow := cluster.Follow(w.conn)
	v.ClusterName, v.Policy, v.Model = w.conn.Name, access.Policy{ReadOnly: w.config.Cluster.ReadOnly}, model
	if v.Audit, err = audit.New(ctx, w.store, v.Policy, w.conn, model, w.config.KeepAudit); err != nil {
		return err
	}
	v.Nodes = nodes.New(w.conn, model, v.Audit)
	v.Embeds, err = embeds.New(ctx, w.store, w.key, v.Policy, v.Audit)
	w.loop(follow, w.store.Run, w.chat.Run, v.Audit.Run, v.Embeds.Run)
	return err
}

func (w *wiring) drains(ctx context.Context) (err error) {
	v, config := &w.services, w.config.Drains
	config.Chat = w.chat
	v.Drains, err = drain.New(ctx, config, w.store, w.conn, v.Model, v.Nodes, v.Audit)
	w.loop(v.Drains.Run)
	w.acts = append(w.acts, v.Drains.Act)
	return err
}

func (w *wiring) reading(context.Context) error {
	v := &w.services
	monitor, noMonitor := usage.NewMonitor(w.conn, v.Model)
	archive, noArchive := usage.NewPrometheus(w.config.PrometheusURL, w.config.PrometheusTokenFile, w.conn.ID)
	disks := usage.NewDiskMonitor(w.conn, v.Model, w.config.DiskStats)
	v.History, v.Overview = usage.NewRecorder(v.Model, monitor, archive), overview.New(v.Model, monitor, disks, v.Drains)
	w.metrics.registry.MustRegister(usage.NewExporter(w.conn.ID, v.Model, monitor))
	w.loop(monitor.Run, disks.Run, v.History.Run, v.Overview.Run)
	return errors.Join(noMonitor, noArchive)
}

func (w *wiring) maintenance(ctx context.Context) (err error) {
	v, config := &w.services, w.config.Maintenance
	config.Cluster, config.Chat = w.conn.Name, w.chat
	if v.Maintenances, err = maintenance.New(ctx, config, w.store, v.Model, v.Nodes, v.Drains, v.Audit); err != nil {
		return err
	}
	w.loop(v.Maintenances.Run, v.Overview.Relay(v.Maintenances.Changes()))
	w.acts = append(w.acts, v.Maintenances.Act)
	return nil
}

func (w *wiring) hosts(ctx context.Context) (err error) {
	v := &w.services
	if v.Hosts, err = hosts.New(ctx, w.config.HostTimeout, w.store, w.conn, v.Model, v.Nodes, v.Drains, v.Audit); err != nil {
		return err
	}
	if v.Health, err = health.New(ctx, w.config.Health, w.store, v.Model, v.Nodes, v.Hosts, v.Audit); err != nil {
		return err
	}
	onboarding := onboard.Config{Ranges: w.listener.onboardRanges, Recipes: w.listener.recipes, BinariesDir: w.config.AgentBinariesDir, Server: w.listener.URL()}
	v.Onboard, err = onboard.New(ctx, onboarding, w.store, v.Policy, w.conn, v.Model, v.Hosts, v.Audit)
	w.loop(v.Hosts.Run, v.Health.Run, v.Onboard.Run, v.Overview.Relay(v.Hosts.Changes()), v.Overview.Relay(v.Health.Changes()))
	w.acts = append(w.acts, v.Hosts.Act, v.Health.Act, v.Onboard.Act)
	return err
}
