//go:build unix

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/gorilla/websocket"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// etcdLink relays to an etcd. While it is cut it holds all bytes back and closes nothing, as a broken network does.
type etcdLink struct {
	flag           string
	cut, connected atomic.Bool
}

func linkTo(t *testing.T, etcd *labtest.Etcd) *etcdLink {
	ctx := t.Context()
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	labtest.Must(t, err)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	link := &etcdLink{flag: "--etcd-endpoints=http://" + listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			link.connected.Store(true)
			if far, err := (&net.Dialer{}).DialContext(ctx, "tcp", strings.TrimPrefix(etcd.Endpoint, "http://")); err == nil {
				go link.relay(ctx, near, far)
				go link.relay(ctx, far, near)
			}
		}
	}()
	return link
}

func (l *etcdLink) relay(ctx context.Context, from, to net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		count, err := from.Read(buffer)
		for l.cut.Load() && ctx.Err() == nil {
			background.Sleep(ctx, 10*time.Millisecond)
		}
		if _, unsent := to.Write(buffer[:count]); err != nil || unsent != nil {
			return
		}
	}
}

func TestAReplicaThatIsCutFromTheStoreSaysSoOnEveryAnswer(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	etcd := labtest.StartEtcd(t)
	leader := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	harness.AwaitOutput(t, leader.Process, "(now leads)")
	link := linkTo(t, etcd)
	follower := harness.Serve(t, pool.Kubeconfig, link.flag)
	ana := follower.As(harness.Admin)
	_, embedded := follower.Embed(`"view":"drains"`)
	m := leader.As(harness.Admin).Maintain(`"nodes":["` + node + `"]`)
	harness.Rolling{Client: ana, Path: m.Path}.Await("running: waiting", "Do the work")

	slow := pool.Node()
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), slow))
	stream := ana.Socket("/api/v1/drains/" + ana.Drain(slow, `"gracePeriodSeconds":3600`).ID + "/stream")

	link.cut.Store(true)
	m.Command("cancel")
	if _, code := harness.ReadToEnd[api.Event](stream); code != websocket.CloseTryAgainLater {
		t.Errorf("a running drain's socket closed with %d", code)
	}
	ana.Get(m.Path).IsProblem(http.StatusServiceUnavailable, "store-unreachable")
	for _, path := range []string{"/api/v1/hosts", "/api/v1/nodes/" + node, "/api/v1/workloads?q=a", "/api/v1/embeds", "/hosts", "/drains", embedded} {
		if ana.Get(path).Is(http.StatusOK).Header.Get("Nodeyard-Stale-Since") == "" {
			t.Errorf("%s is not marked as stale", path)
		}
	}
	ana.Get("/hosts").Says("#store-down", "out of reach")
	follower.As("").Get(embedded).Says("#store-down", "may have changed")
	if harness.Decoded[api.Cluster](ana.Get("/api/v1/cluster")).Store.StaleSince == nil {
		t.Error("the cluster's answer doesn't say since when")
	}

	link.cut.Store(false)
	labtest.Eventually(t, "the mark is gone", func() bool { return ana.Get("/api/v1/hosts").Header.Get("Nodeyard-Stale-Since") == "" })
	ana.Get(m.Path).Is(http.StatusOK, `"state":"cancelled"`)
}

func TestADamagedRecordIsReportedAndHoldsUpNoOther(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	s := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	ana, past := s.As(harness.Admin), harness.NewPastWriter(pool, etcd)
	harness.PutPast(past, "hosts/broken", "no host")
	past.Flush()

	ana.AddHost("later", "")
	ana.Get("/hosts").Says("#store-unreadable", "1 record").Says("main", "later")
	ana.Get("/metrics").Is(http.StatusOK, "nodeyard_store_unreadable_records 1")
	harness.AwaitOutput(t, s.Process, `can't be read.*(hosts/broken)`)
}

func TestTheNodesOfDeletedWorkAreFreeAgain(t *testing.T) {
	pool, drained := harness.NewPool(t, labtest.Bare)
	maintained, _ := pool.Node(), pool.Node()
	etcd := labtest.StartEtcd(t)
	past := harness.NewPastWriter(pool, etcd)
	holder := cluster.Holder{Kind: cluster.ByMaintenance, ID: "deleted"}
	harness.PutPast(past, "drain-orders/"+drained, disruption.NodeLock{DrainID: "deleted"})
	harness.PutPast(past, "reservations/maintenance/deleted", disruption.Reservation{Holder: holder, Nodes: []string{maintained}})
	past.Flush()

	ana := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).As(harness.Admin)
	for _, node := range []string{drained, maintained} {
		labtest.Eventually(t, node+" can be drained", func() bool {
			return ana.Post("/api/v1/drains", `{"node":"`+node+`"}`).Status == http.StatusAccepted
		})
	}
}

func TestASignalFailsABackupOrARestoreAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	etcd := labtest.StartEtcd(t)
	whole, partial := filepath.Join(t.TempDir(), "whole"), filepath.Join(t.TempDir(), "partial")
	harness.RunToEnd(t, 0, "", "backup", whole, "--etcd-endpoints="+etcd.Endpoint)
	for command, file := range map[string]string{"backup": partial, "restore": whole} {
		link := linkTo(t, etcd)
		link.cut.Store(true)
		process := harness.Launch(t, nil, command, file, link.flag)
		labtest.Eventually(t, "it connects", link.connected.Load)
		process.Signal(syscall.SIGTERM)
		if code := process.ExitCode(); code != 1 || !strings.Contains(process.Output(), "the "+command+" was interrupted") {
			t.Errorf("%s exited with %d and said %s", command, code, process.Output())
		}
	}
	if _, err := os.Stat(partial); err == nil {
		t.Error("a part of a backup was left")
	}
}

func TestABackupStreamsAndAFailureMidwayBreaksTheDownload(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	past, text := harness.NewPastWriter(pool, etcd), harness.Noise(200_000)
	// The first read alone is more than the sockets hold, and a second one is needed.
	for i := range 110 {
		harness.PutPast(past, fmt.Sprint("notes/", i), text)
		past.Flush()
	}
	download := harness.BeginBackup(t, harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint))
	etcd.Stop()
	if size, err := io.Copy(io.Discard, download); size == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the download ended with %v, after %d bytes", err, size)
	}
}

func TestAnEmbeddedStoreThatWasLeftFullTakesAnUncordon(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Kubectl("cordon", node)
	folder := t.TempDir()
	etcd := harness.InDataFolder(t, folder, 8<<20)
	harness.FillEtcd(harness.NewPastWriter(pool, etcd))
	etcd.Stop()

	s := harness.Serve(t, pool.Kubeconfig, "--data-dir="+folder, "--data-quota=8")
	harness.AwaitOutput(t, s.Process, "(was defragmented)")
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	harness.LeftClean(pool)
}

func TestAFullExternalEtcdIsStillBackedUpAndNamesTheWayOut(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t, func(config *embed.Config) { config.QuotaBackendBytes = 2 << 20 })
	ana := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).As(harness.Admin)
	harness.FillEtcd(harness.NewPastWriter(pool, etcd))

	ana.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusServiceUnavailable, "store-full", "alarm disarm")
	backup := ana.Post("/api/v1/backup", "").Is(http.StatusOK).Body
	harness.RunToEnd(t, 0, "Restored", "restore", harness.WriteFile(t, "backup", backup), "--data-dir="+t.TempDir())
}
