//go:build unix

package web_test

import (
	"context"
	"crypto/rand"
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

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/gorilla/websocket"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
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
	pool, node := newPool(t, labtest.Bare)
	pool.Node()
	etcd := labtest.StartEtcd(t)
	leader := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	awaitOutput(t, leader.Process, "(now leads)")
	link := linkTo(t, etcd)
	follower := serve(t, pool.Kubeconfig, link.flag)
	ana := follower.as(admin)
	_, embedded := follower.embed(`"view":"drains"`)
	m := leader.as(admin).maintain(`"nodes":["` + node + `"]`)
	rolling{ana, m.path}.await("running: waiting", "Do the work")

	slow := pool.Node()
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), slow))
	stream := ana.socket("/api/v1/drains/" + ana.drain(slow, `"gracePeriodSeconds":3600`).ID + "/stream")

	link.cut.Store(true)
	m.command("cancel")
	if _, code := readToEnd[api.Event](stream); code != websocket.CloseTryAgainLater {
		t.Errorf("a running drain's socket closed with %d", code)
	}
	ana.get(m.path).isProblem(http.StatusServiceUnavailable, "store-unreachable")
	for _, path := range []string{"/api/v1/hosts", "/api/v1/nodes/" + node, "/api/v1/workloads?q=a", "/api/v1/embeds", "/hosts", "/drains", embedded} {
		if ana.get(path).is(http.StatusOK).header.Get("Nodeyard-Stale-Since") == "" {
			t.Errorf("%s is not marked as stale", path)
		}
	}
	ana.get("/hosts").says("#store-down", "out of reach")
	follower.as("").get(embedded).says("#store-down", "may have changed")
	if decoded[api.Cluster](ana.get("/api/v1/cluster")).Store.StaleSince == nil {
		t.Error("the cluster's answer doesn't say since when")
	}

	link.cut.Store(false)
	labtest.Eventually(t, "the mark is gone", func() bool { return ana.get("/api/v1/hosts").header.Get("Nodeyard-Stale-Since") == "" })
	ana.get(m.path).is(http.StatusOK, `"state":"cancelled"`)
}

func TestADamagedRecordIsReportedAndHoldsUpNoOther(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	s := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	ana, past := s.as(admin), newPastWriter(pool, etcd)
	putPast(past, "hosts/broken", "no host")
	past.flush()

	ana.addHost("later", "")
	ana.get("/hosts").says("#store-unreadable", "1 record").says("main", "later")
	ana.get("/metrics").is(http.StatusOK, "nodeyard_store_unreadable_records 1")
	awaitOutput(t, s.Process, `can't be read.*(hosts/broken)`)
}

func TestTheNodesOfDeletedWorkAreFreeAgain(t *testing.T) {
	pool, drained := newPool(t, labtest.Bare)
	maintained, _ := pool.Node(), pool.Node()
	etcd := labtest.StartEtcd(t)
	past := newPastWriter(pool, etcd)
	holder := cluster.Holder{Kind: cluster.ByMaintenance, ID: "deleted"}
	putPast(past, "drain-orders/"+drained, disruption.NodeLock{DrainID: "deleted"})
	putPast(past, "reservations/maintenance/deleted", disruption.Reservation{Holder: holder, Nodes: []string{maintained}})
	past.flush()

	ana := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).as(admin)
	for _, node := range []string{drained, maintained} {
		labtest.Eventually(t, node+" can be drained", func() bool {
			return ana.post("/api/v1/drains", `{"node":"`+node+`"}`).status == http.StatusAccepted
		})
	}
}

func TestASignalFailsABackupOrARestoreAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	etcd := labtest.StartEtcd(t)
	whole, partial := filepath.Join(t.TempDir(), "whole"), filepath.Join(t.TempDir(), "partial")
	runToEnd(t, 0, "", "backup", whole, "--etcd-endpoints="+etcd.Endpoint)
	for command, file := range map[string]string{"backup": partial, "restore": whole} {
		link := linkTo(t, etcd)
		link.cut.Store(true)
		process := launch(t, nil, command, file, link.flag)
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

// noise is a text that doesn't compress below two thirds.
func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func beginBackup(t testing.TB, s *server) io.Reader {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/api/v1/backup", nil)
	labtest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+admin)
	response, err := http.DefaultClient.Do(request)
	labtest.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the backup got %s", response.Status)
	}
	return response.Body
}

func TestABackupStreamsAndAFailureMidwayBreaksTheDownload(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	past, text := newPastWriter(pool, etcd), noise(200_000)
	// The first read alone is more than the sockets hold, and a second one is needed.
	for i := range 110 {
		putPast(past, fmt.Sprint("notes/", i), text)
		past.flush()
	}
	download := beginBackup(t, serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint))
	etcd.Stop()
	if size, err := io.Copy(io.Discard, download); size == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the download ended with %v, after %d bytes", err, size)
	}
}

// fillEtcd rewrites one record until etcd raises its alarm.
func fillEtcd(past *pastWriter) {
	value := `{"format":1,"data":"` + noise(100_000) + `"}`
	for range 10_000 {
		if _, err := past.client.Put(past.t.Context(), past.prefix+"notes/rewritten", value); errors.Is(err, rpctypes.ErrNoSpace) {
			return
		}
	}
	past.t.Fatal("etcd never filled")
}

// inDataFolder makes an etcd of the files that an embedded one in the folder would use.
func inDataFolder(t testing.TB, folder string, quota int64) *labtest.Etcd {
	labtest.Must(t, os.WriteFile(filepath.Join(folder, "format"), []byte("1\n"), 0o600))
	return labtest.StartEtcd(t, func(config *embed.Config) {
		config.Dir, config.QuotaBackendBytes = filepath.Join(folder, "etcd"), quota
	})
}

func TestAnEmbeddedStoreThatWasLeftFullTakesAnUncordon(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Kubectl("cordon", node)
	folder := t.TempDir()
	etcd := inDataFolder(t, folder, 8<<20)
	fillEtcd(newPastWriter(pool, etcd))
	etcd.Stop()

	s := serve(t, pool.Kubeconfig, "--data-dir="+folder, "--data-quota=8")
	awaitOutput(t, s.Process, "(was defragmented)")
	s.as(admin).post("/api/v1/nodes/"+node+"/uncordon", "").is(http.StatusOK)
	leftClean(pool)
}

func TestAFullExternalEtcdIsStillBackedUpAndNamesTheWayOut(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t, func(config *embed.Config) { config.QuotaBackendBytes = 2 << 20 })
	ana := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint).as(admin)
	fillEtcd(newPastWriter(pool, etcd))

	ana.post("/api/v1/nodes/"+node+"/cordon", "").isProblem(http.StatusServiceUnavailable, "store-full", "alarm disarm")
	backup := ana.post("/api/v1/backup", "").is(http.StatusOK).body
	runToEnd(t, 0, "Restored", "restore", writeFile(t, "backup", backup), "--data-dir="+t.TempDir())
}
