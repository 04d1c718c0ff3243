package web

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/agent"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// prepareDemo gives the timeline a night's entries. Its loop adopts the demo's nodes, adds a few other machines, and runs an agent for each in this process.
func prepareDemo(ctx context.Context, runtime *fleet.Runtime) (func(context.Context), error) {
	runHosts := func(ctx context.Context) {
		if err := seedHosts(ctx, runtime); err != nil && ctx.Err() == nil {
			slog.Warn("the demo has no hosts", "cause", err)
		}
	}
	return runHosts, seedTimeline(ctx, runtime.Timeline)
}

const demoKernel = "6.1.0-41"

// AddDemoActions offers an action that the simulated kubelets can play. Call it before New.
func (l *Listener) AddDemoActions() {
	l.actions = append(l.actions, action.Action{
		Name: "demo-patch", Description: "Install a new kernel, then reboot.", TimeoutSeconds: 120, Reboot: true,
		Run: "apt-get update\nsleep 1\napt-get install -y linux-image-" + demoKernel + "\n",
	})
}

// AddDemoTenant returns the link by which a viewer signs in. Call it before New, and only if there is a SignInLink.
func (l *Listener) AddDemoTenant(name string) string {
	return l.URL() + "/login?next=/workloads&token=" + l.tokens.Generate(name, access.Viewer)
}

// DemoNightLink opens the form for a maintenance whose window has just opened. It leaves out the nodes that would need a person.
func (l *Listener) DemoNightLink(now time.Time) string {
	return l.URL() + "/maintenances/new?" + url.Values{
		"pool": {"general"}, "afterDrain": {"action:demo-patch"}, "expectKernelVersion": {demoKernel},
		"windowStart": {now.UTC().Format("15:04")}, "windowEnd": {now.UTC().Add(8 * time.Hour).Format("15:04")},
		"labelSelector": {"kubernetes.io/hostname notin (worker-03,worker-07,worker-08)"}, "replaceFirst": {"true"},
		"maxUnavailable": {"3"}, "deferBlocked": {"true"}, "reason": {"Kernel update"},
	}.Encode()
}

const demoInventory = `name,internal IP,external IP,roles,labels,cpu,memory
storage-01,192.0.2.41,,storage,rack=r1,16,64Gi
storage-02,192.0.2.42,,storage,rack=r2,16,64Gi
gateway-01,192.0.2.51,203.0.113.51,gateway,rack=r1,4,8Gi
spare-01,192.0.2.61,,compute,rack=r3,8,32Gi
`

func seedHosts(ctx context.Context, runtime *fleet.Runtime) error {
	demo := access.Caller{Name: "admin", Role: access.Admin, SignedIn: true}
	runtime.Model.Changes().Await(ctx, func() bool { return runtime.Model.Freshness().Synced })
	adopted, adoptErr := runtime.Hosts.Adopt(ctx, demo, nil)
	imported, importErr := runtime.Hosts.Import(ctx, demo, hosts.ImportRequest{Content: []byte(demoInventory)})
	if err := cmp.Or(adoptErr, importErr); err != nil {
		return err
	}
	var agents sync.WaitGroup
	defer agents.Wait()
	for _, host := range append(adopted, imported.Hosts...) {
		if host.Name == "spare-01" || host.Node != nil && !host.Node.Ready() {
			continue
		}
		config := agent.Config{Checks: []agent.Check{
			{Name: "node-exporter", Command: []string{"true"}, Endpoint: net.JoinHostPort(host.InternalIP, "9100")},
			{Name: "data-disk", Command: []string{"true"}},
		}}
		if host.Name == "worker-05" {
			config.Checks[1].Command = []string{"sh", "-c", "echo /data is not a mountpoint; exit 32"}
		}
		facts := heartbeat.Facts{Hostname: host.Name, System: "Debian GNU/Linux 12 (bookworm)", AgentVersion: "demo"}
		agents.Go(func() {
			agent.Run(ctx, config, facts, func(ctx context.Context, beat heartbeat.Beat) error {
				return runtime.Hosts.RecordHeartbeat(ctx, host.Host, beat)
			})
		})
	}
	return nil
}
