// Package harness runs the real binary as its users do, for the black-box tests around it.
package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

const (
	Admin    = "admin-token-for-tests"
	Operator = "operator-token-for-tests"
	Viewer   = "viewer-token-for-tests"
	Tokens   = Admin + ",ana,admin\n" + Operator + ",omar,operator\n" + Viewer + ",vera,viewer\n"
)

// Scratch is a folder with a short path, which lasts as long as the tests.
var Scratch string

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	var err error
	if Scratch, err = os.MkdirTemp("", "nodeyard-test-"); err != nil {
		panic(err)
	}
	code := labtest.Main(m)
	_ = os.RemoveAll(Scratch)
	os.Exit(code)
}

// Binary has the race detector if the tests have.
var Binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Scratch, "nodeyard")
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, InProject(".")).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// Launch runs the binary in a home folder of its own, so that it finds no real cluster.
func Launch(t testing.TB, environment []string, args ...string) *lab.Process {
	t.Helper()
	labtest.Slow(t)
	path, err := Binary()
	labtest.Must(t, err)
	home := t.TempDir()
	command := exec.Command(path, args...)
	command.Dir = home
	command.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, environment...)
	process, err := lab.StartProcess(command, filepath.Join(home, "output"))
	labtest.Must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if output := process.Output(); strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
			t.Errorf("the server crashed or raced:\n%s", output)
		} else if t.Failed() {
			t.Logf("the server said:\n%s", output)
		}
	})
	return process
}

func Exited(process *lab.Process) bool {
	select {
	case <-process.Exited():
		return true
	default:
		return false
	}
}

// AwaitOutput returns the first group of the first match in a process's output.
func AwaitOutput(t testing.TB, process *lab.Process, pattern string) string {
	t.Helper()
	var match []string
	labtest.Eventually(t, "it prints "+pattern, func() bool {
		ended := Exited(process)
		if match = regexp.MustCompile(pattern).FindStringSubmatch(process.Output()); match == nil && ended {
			t.Fatalf("it exited without printing %s", pattern)
		}
		return match != nil
	})
	return match[1]
}

// Server is a running Nodeyard.
type Server struct {
	*lab.Process
	T testing.TB
	// URL reaches it directly, with its base path and no last slash.
	URL               string
	TokensFile        string
	Args, Environment []string
}

func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	labtest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := lab.FreePort(t.Context())
	labtest.Must(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

func Serve(t testing.TB, kubeconfig string, args ...string) *Server {
	t.Helper()
	return ServeAt(t, FreeAddress(t), "", kubeconfig, args...)
}

func ServeAt(t testing.TB, address, base, kubeconfig string, args ...string) *Server {
	t.Helper()
	s := &Server{T: t, URL: "http://" + address + base, TokensFile: WriteFile(t, "tokens", Tokens)}
	s.Args = append([]string{"--kubeconfig", kubeconfig, "--listen", address, "--data-dir", t.TempDir(), "--tokens-file", s.TokensFile}, args...)
	s.Start()
	return s
}

// Start also brings a stopped server back, with its address and its store.
func (s *Server) Start() {
	s.T.Helper()
	s.Process = Launch(s.T, s.Environment, s.Args...)
	AwaitOutput(s.T, s.Process, "(Nodeyard serves)")
	AwaitReady(s.T, s.URL)
}

func AwaitReady(t testing.TB, address string) {
	t.Helper()
	labtest.Eventually(t, "the server is ready", func() bool {
		return Client{T: t, Base: address}.Get("/readyz").Status == http.StatusOK
	})
}

// NewPool gives a parallel test a pool with one node.
func NewPool(t *testing.T, l func(testing.TB) *lab.Lab) (*labtest.Pool, string) {
	t.Helper()
	t.Parallel()
	pool := labtest.NewPool(t, l(t))
	return pool, pool.Node()
}

// InTurn runs pods that a budget lets go one at a time, and adds a node for them.
func InTurn(pool *labtest.Pool, replicas int32) {
	web := pool.App("web").Annotated(lab.StartAfter, "400ms")
	pool.Run(web.Deployment(replicas), web.Budget(1))
	pool.Node()
}

// Guarded runs db-0, which can't be evicted until budget db is deleted.
func Guarded(pool *labtest.Pool) {
	db := pool.App("db")
	pool.Run(db.StatefulSet(1), db.Budget(0))
}

// Killable is the kubeconfig of a server that will be killed. Evictions under way finish without
// it: one cut midway leaves its budget spent for two minutes, which the test would have to wait out.
func Killable(pool *labtest.Pool) string {
	return labtest.Kubeconfig(pool.T, labtest.Through(pool.T, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			r = r.WithContext(pool.T.Context())
		}
		server.ServeHTTP(w, r)
	}))
}

// Replicas starts two on one etcd, the leader first.
func Replicas(t testing.TB, kubeconfig string, args ...string) (leader, follower *Server) {
	args = append(args, "--etcd-endpoints="+labtest.StartEtcd(t).Endpoint)
	leader = Serve(t, kubeconfig, args...)
	AwaitOutput(t, leader.Process, "(now leads)")
	return leader, Serve(t, kubeconfig, args...)
}

// InProject turns a path from the top of the project into one from the folder in which the test runs.
func InProject(path string) string {
	top := "."
	for range 5 {
		if _, err := os.Stat(filepath.Join(top, "go.mod")); err == nil {
			break
		}
		top = filepath.Join(top, "..")
	}
	return filepath.Join(top, path)
}
