package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/demo"
	"github.com/nodeyard/nodeyard/web"
)

// Each cluster of the demo takes about half a gigabyte.
const maxDemoClusters = 5

type demoCommand struct {
	serve
	Clusters int `default:"1" help:"How many clusters to start, at most 5."`
}

func (d *demoCommand) Run(ctx context.Context) error {
	if d.Clusters < 1 || d.Clusters > maxDemoClusters {
		return fmt.Errorf("--clusters must be from 1 to %d, not %d", maxDemoClusters, d.Clusters)
	}
	listener, err := web.Listen(ctx, d.Config)
	if err != nil {
		return err
	}
	clusters, err := demo.Start(ctx, d.Clusters, os.Stdout)
	if err != nil {
		return err
	}
	defer clusters.Stop()
	fmt.Printf("For kubectl: export KUBECONFIG=%s\nCtrl-C stops and removes all of it.\n", clusters.Kubeconfig())
	clusters.Configure(&listener.Config.Fleet)

	// Those who sign in by other means have no rights in the demo's cluster, so their roles stay as they are.
	var tenantLink string
	if listener.SignInLink() != "" && !d.AnonymousViewers() {
		listener.Config.Fleet.RBAC = rbac.Config{Mode: rbac.ByKubernetes}
		tenantLink = listener.URL() + "/login?next=/workloads&token=" + listener.NewToken(demo.Tenant, access.Viewer)
	}
	server, err := web.New(ctx, listener)
	if err != nil {
		return err
	}
	fmt.Printf("Once signed in, watch a pool get patched: %s\n", listener.URL()+demo.NightPath(time.Now()))
	fmt.Printf("Or watch an autoscaled pool get new nodes: %s\n", listener.URL()+demo.ReplacementPath())
	if tenantLink != "" {
		fmt.Printf("In a private window, sign in as a tenant who sees only the namespace shop: %s\n", tenantLink)
	}
	return announceAndServe(ctx, server, listener)
}
