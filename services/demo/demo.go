// Package demo is all that "nodeyard demo" makes up: clusters with workloads, their hosts, a policy, their past, and a night to watch.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
)

const patchedKernel = "6.1.0-41"

// patchAction is one that the simulated kubelets can play.
var patchAction = action.Action{
	Name: "demo-patch", Description: "Install a new kernel, then reboot.", TimeoutSeconds: 120, Reboot: true,
	Run: "apt-get update\nsleep 1\napt-get install -y linux-image-" + patchedKernel + "\n",
}

// Clusters are the demo's throwaway clusters.
type Clusters struct {
	labs  []*lab.Lab
	names []string
}

// Start starts and fills some clusters, and tells the person how far it is.
func Start(ctx context.Context, count int, progress io.Writer) (*Clusters, error) {
	c := &Clusters{}
	if err := c.start(ctx, count, progress); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Clusters) start(ctx context.Context, count int, progress io.Writer) error {
	binaries, err := lab.FindBinaries(ctx, progress)
	if err != nil {
		return err
	}
	for i := range count {
		name := "demo"
		if i > 0 {
			name = fmt.Sprint("demo-", i+1)
		}
		_, _ = fmt.Fprintf(progress, "Starting %s, a Kubernetes control plane with simulated kubelets...\n", name)
		started, err := lab.Start(ctx, lab.Options{Binaries: binaries, Name: name, Metrics: true, PodStart: 2 * time.Second, PodStop: 2 * time.Second})
		if err != nil {
			return err
		}
		c.labs, c.names = append(c.labs, started), append(c.names, name)
		_, _ = fmt.Fprintln(progress, "Adding nodes and workloads...")
		if err := seed(ctx, started); err != nil {
			return err
		}
	}
	return lab.MergeKubeconfigs(c.Kubeconfig(), c.labs...)
}

// Stop stops and removes the clusters.
func (c *Clusters) Stop() {
	for _, l := range c.labs {
		l.Stop()
	}
}

// Kubeconfig is the path of a file with a context for each cluster.
func (c *Clusters) Kubeconfig() string { return c.labs[0].Path("all-clusters") }

// Configure points a server at the clusters. Whatever the flags and the environment say, the user's own cluster and store stay untouched.
func (c *Clusters) Configure(config *fleet.Config) {
	config.Clusters = cluster.Contexts{Target: cluster.Target{Kubeconfig: c.Kubeconfig(), ReadOnly: config.Clusters.ReadOnly}, Names: c.names}
	config.Store = store.Config{DataDir: c.labs[0].Path("nodeyard"), Quota: config.Store.Quota}
	config.DiskStats, config.NodeConditions = true, true
	actions := &config.Maintenance.Actions
	*actions = action.Config{Namespace: actionNamespace, Image: "nodeyard", Catalog: append(actions.Catalog, patchAction)}
	config.Prepare = prepare
}

func prepare(ctx context.Context, runtime *fleet.Runtime) (func(context.Context), error) {
	beside := func(ctx context.Context) {
		if !runtime.Model.Changes().Await(ctx, func() bool { return runtime.Model.Freshness().Synced }) {
			return
		}
		if err := seedPolicy(ctx, runtime); err != nil && ctx.Err() == nil {
			slog.Warn("the demo has no policy", "cause", err)
		}
		if err := runHosts(ctx, runtime); err != nil && ctx.Err() == nil {
			slog.Warn("the demo has no hosts", "cause", err)
		}
	}
	return beside, seedTimeline(ctx, runtime.Timeline)
}

// NightPath opens the form for a maintenance whose window has just opened. It leaves out the nodes that would need a person.
func NightPath(now time.Time) string {
	return "/maintenances/new?" + url.Values{
		"pool": {"general"}, "afterDrain": {"action:demo-patch"}, "expectKernelVersion": {patchedKernel},
		"windowStart": {now.UTC().Format("15:04")}, "windowEnd": {now.UTC().Add(8 * time.Hour).Format("15:04")},
		"labelSelector": {"kubernetes.io/hostname notin (worker-03,worker-07,worker-08)"}, "replaceFirst": {"true"},
		"maxUnavailable": {"3"}, "deferBlocked": {"true"}, "reason": {"Kernel update"},
	}.Encode()
}
