package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nodeyard/nodeyard/services/action"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/rbac"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web"
)

type demo struct{ flags }

func (d *demo) Run(ctx context.Context) error {
	config := d.config()
	listener, err := web.Listen(ctx, config)
	if err != nil {
		return err
	}
	binaries, err := lab.FindBinaries(ctx, os.Stdout)
	if err != nil {
		return err
	}
	fmt.Println("Starting a Kubernetes control plane with simulated kubelets...")
	demoLab, err := lab.Start(ctx, lab.Options{Binaries: binaries, Name: "demo", Metrics: true, PodStart: 2 * time.Second, PodStop: 2 * time.Second})
	if err != nil {
		return err
	}
	defer demoLab.Stop()
	fmt.Println("Adding nodes and workloads...")
	if err := demoLab.SeedDemo(ctx); err != nil {
		return err
	}
	fmt.Printf("For kubectl: export KUBECONFIG=%s\nCtrl-C stops and removes all of it.\n", demoLab.Kubeconfig)

	// Whatever the flags and the environment say, the user's own cluster and store stay untouched.
	config.Cluster.Kubeconfig, config.Cluster.Context, config.Cluster.Name = demoLab.Kubeconfig, "", ""
	config.Store = store.Config{DataDir: demoLab.Path("nodeyard"), Quota: config.Store.Quota}
	config.DiskStats, config.NodeConditions = true, true
	config.Maintenance.Actions = action.Config{Namespace: lab.DemoActionNamespace, Image: "nodeyard"}
	listener.AddDemoActions()
	// Those who sign in by other means have no rights in the demo's cluster, so their roles stay as they are.
	var tenantLink string
	if listener.SignInLink() != "" && !config.AnonymousViewers {
		config.AsksKubernetes, config.RBAC = true, rbac.Config{}
		tenantLink = listener.AddDemoTenant(lab.DemoTenant)
	}
	server, err := web.New(ctx, config, listener)
	if err != nil {
		return err
	}
	if err := server.SeedDemo(ctx); err != nil {
		return err
	}
	fmt.Printf("Once signed in, watch a pool get patched: %s\n", listener.DemoNightLink(time.Now()))
	if tenantLink != "" {
		fmt.Printf("In a private window, sign in as a tenant who sees only the namespace shop: %s\n", tenantLink)
	}
	return run(ctx, server, listener)
}
