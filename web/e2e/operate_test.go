//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestABackupRestoresWhole(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	ana := s.SignedIn(harness.Admin)
	d := ana.Drain(node, "")
	history := ana.History(d.ID)
	ana.Post("/api/v1/hosts/import", harness.ManyHosts(250, "a")).Is(http.StatusOK)
	_, link := s.Embed(`"view":"nodes"`)
	exported := ana.Get("/api/v1/hosts.json").Body
	s.As(harness.Operator).Post("/api/v1/backup", "").Is(http.StatusForbidden)
	online := ana.Post("/api/v1/backup", "").Is(http.StatusOK).Body
	offline, folder := filepath.Join(t.TempDir(), "backup"), "--data-dir="+s.Args[5]
	harness.RunToEnd(t, 1, "in use by another", "backup", offline, folder)
	s.Kill()
	harness.RunToEnd(t, 0, "", "backup", offline, folder)
	harness.RunToEnd(t, 1, "already holds records", "restore", offline, folder)
	harness.RunToEnd(t, 1, "not a whole Nodeyard backup", "restore", harness.WriteFile(t, "short", online[:len(online)-4]), "--data-dir="+t.TempDir())

	for i, into := range []string{"--data-dir=" + t.TempDir(), "--etcd-endpoints=" + labtest.StartEtcd(t).Endpoint} {
		harness.RunToEnd(t, 0, "Restored", "restore", []string{harness.WriteFile(t, "online", online), offline}[i], into)
		s.Args = append(s.Args, into)
		s.Start()
		if ana.Get("/api/v1/hosts.json").Body != exported || len(ana.History(d.ID)) != len(history) {
			t.Errorf("after a restore into %s, the hosts or the drain differ", into)
		}
		ana.Get("/audit").Says("#audit", "import-hosts")
		s.As("").Get(link).Is(http.StatusOK)
		s.Kill()
	}
}

func TestAStoreOfANewerVersionIsRefusedUntouched(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	common := []string{"--kubeconfig", pool.Kubeconfig, "--listen=127.0.0.1:0"}
	folder := filepath.Dir(harness.WriteFile(t, "format", fmt.Sprintln(store.Format+1)))
	harness.RunToEnd(t, 1, "Run the newer version", append(common, "--data-dir", folder)...)
	if files, _ := os.ReadDir(folder); len(files) != 1 {
		t.Errorf("the folder now holds %v", files)
	}

	etcd := labtest.StartEtcd(t)
	harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--read-only").Kill()
	dump, _ := etcd.Dump()
	_, err := etcd.Client().Put(t.Context(), regexp.MustCompile(`\S+/format`).FindString(dump), fmt.Sprint(store.Format+1))
	labtest.Must(t, err)
	_, before := etcd.Dump()
	harness.RunToEnd(t, 1, "Run the newer version", append(common, "--etcd-endpoints="+etcd.Endpoint)...)
	if _, after := etcd.Dump(); after != before {
		t.Error("the store was written to")
	}
}

func TestBelowTheDiskReserveWritesAreRefusedAndNothingIsLost(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	ana := s.As(harness.Admin)
	ana.AddHost("acknowledged", "")
	s.Kill()

	s.Args = append(s.Args, "--data-reserve=1000000000")
	s.Start()
	ana.Post("/api/v1/hosts", `{"name":"refused"}`).IsProblem(http.StatusServiceUnavailable, "disk-full", "reserve")
	ana.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusServiceUnavailable, "disk-full")
	ana.Get("/api/v1/hosts").Is(http.StatusOK, `"total":1`, "acknowledged")
	harness.LeftClean(pool)
}

func TestTerminationHandsTheLeadershipOver(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	leader := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	harness.AwaitOutput(t, leader.Process, "(now leads)")

	leader.Signal(syscall.SIGTERM)
	code := leader.ExitCode()
	if dump, _ := etcd.Dump(); code != 0 || strings.Contains(dump, "/leader ") {
		t.Errorf("it exited with %d and left %s", code, dump)
	}
}
