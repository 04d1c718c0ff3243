package demo

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/agent"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

const otherHosts = `name,internal IP,external IP,roles,labels,cpu,memory
storage-01,192.0.2.41,,storage,rack=r1,16,64Gi
storage-02,192.0.2.42,,storage,rack=r2,16,64Gi
gateway-01,192.0.2.51,203.0.113.51,gateway,rack=r1,4,8Gi
spare-01,192.0.2.61,,compute,rack=r3,8,32Gi
`

// runHosts adopts the nodes that no autoscaler manages, adds a few other machines, and runs an agent for each in this process.
func runHosts(ctx context.Context, runtime *fleet.Runtime) error {
	admin := access.Caller{Name: "admin", Role: access.Admin, SignedIn: true}
	lasting := lo.FilterMap(runtime.Model.Nodes(), func(node *cluster.Node, _ int) (string, bool) { return node.Name, node.Pool() != autoscaledPool })
	adopted, err := runtime.Hosts.Adopt(ctx, admin, lasting)
	if err != nil {
		return err
	}
	imported, err := runtime.Hosts.Import(ctx, admin, hosts.ImportRequest{Content: []byte(otherHosts)})
	if err != nil {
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
			}, slog.New(slog.DiscardHandler))
		})
	}
	return nil
}
