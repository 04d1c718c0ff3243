package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web"
)

// Each cluster of the demo takes about half a gigabyte.
const maxDemoClusters = 5

type demo struct {
	flags
	Clusters int `default:"1" help:"How many clusters to start, at most 5."`
}

func (d *demo) Run(ctx context.Context) error {
	if d.Clusters < 1 || d.Clusters > maxDemoClusters {
		return fmt.Errorf("--clusters must be from 1 to %d, not %d", maxDemoClusters, d.Clusters)
	}
	config := d.config()
	listener, err := web.Listen(ctx, config)
	if err != nil {
		return err
	}
	binaries, err := lab.FindBinaries(ctx, os.Stdout)
	if err != nil {
		return err
	}
	var labs []*lab.Lab
	var names []string
	for i := range d.Clusters {
		name := "demo"
		if i > 0 {
			name = fmt.Sprint("demo-", i+1)
		}
		fmt.Printf("Starting %s, a Kubernetes control plane with simulated kubelets...\n", name)
		started, err := lab.Start(ctx, lab.Options{Binaries: binaries, Name: name, Metrics: true, PodStart: 2 * time.Second, PodStop: 2 * time.Second})
		if err != nil {
			return err
		}
		defer started.Stop()
		fmt.Println("Adding nodes and workloads...")
		if err := started.SeedDemo(ctx); err != nil {
			return err
		}
		labs, names = append(labs, started), append(names, name)
	}
	kubeconfig := labs[0].Path("all-clusters")
	if err := lab.MergeKubeconfigs(kubeconfig, labs...); err != nil {
		return err
	}
	fmt.Printf("For kubectl: export KUBECONFIG=%s\nCtrl-C stops and removes all of it.\n", kubeconfig)

	// Whatever the flags and the environment say, the user's own cluster and store stay untouched.
	config.Clusters = cluster.Contexts{Target: cluster.Target{Kubeconfig: kubeconfig, ReadOnly: d.ReadOnly}, Names: names}
	config.Store = store.Config{DataDir: labs[0].Path("nodeyard"), Quota: config.Store.Quota}
	config.Demo = true
	config.DiskStats, config.NodeConditions = true, true
	config.Maintenance.Actions = action.Config{Namespace: lab.DemoActionNamespace, Image: "nodeyard"}
	listener.AddDemoActions()
	// Those who sign in by other means have no rights in the demo's cluster, so their roles stay as they are.
	var tenantLink string
	if listener.SignInLink() != "" && !config.AnonymousViewers {
		config.Authorization, config.RBAC = web.ByKubernetes, rbac.Config{}
		tenantLink = listener.AddDemoTenant(lab.DemoTenant)
	}
	server, err := web.New(ctx, config, listener)
	if err != nil {
		return err
	}
	fmt.Printf("Once signed in, watch a pool get patched: %s\n", listener.DemoNightLink(time.Now()))
	if tenantLink != "" {
		fmt.Printf("In a private window, sign in as a tenant who sees only the namespace shop: %s\n", tenantLink)
	}
	return run(ctx, server, listener)
}
