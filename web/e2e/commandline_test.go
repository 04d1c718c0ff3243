package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// fromKubeconfig has a server's settings too, which no command must take up.
func fromKubeconfig(pool *labtest.Pool) []string {
	return []string{"KUBECONFIG=" + pool.Kubeconfig, "NODEYARD_READ_ONLY=true", "NODEYARD_FORCE=true"}
}

// bothWays runs a test from a kubeconfig, and against a server.
func bothWays(t *testing.T, test func(pool *labtest.Pool, node string, run func(args ...string) harness.Command)) {
	t.Parallel()
	for name, environmentOf := range map[string]func(*labtest.Pool) []string{
		"kubeconfig": fromKubeconfig,
		"server": func(pool *labtest.Pool) []string {
			return harness.Serve(pool.T, pool.Kubeconfig).CommandEnvironment(harness.Operator)
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool, node := harness.NewPool(t, labtest.Full)
			var environment []string
			test(pool, node, func(args ...string) harness.Command {
				if environment == nil {
					environment = environmentOf(pool)
				}
				return harness.Run(t, environment, args...)
			})
		})
	}
}

func TestInAPipeTheExitCodeSaysWhatHappened(t *testing.T) {
	bothWays(t, func(pool *labtest.Pool, node string, run func(...string) harness.Command) {
		pool.Run(pool.App("web").Deployment(2))
		withBarePod, spare := pool.Node(), pool.Node()
		pool.Run(pool.App("bare").With(lab.BoundTo(withBarePod)).Pod())

		run("plan", node).Ends(0, pool.Name+"/web-", "moves", node+" in ", ": Can drain (2 pods to remove")
		run("plan", node, withBarePod).Ends(3, "Needs consent", "BLOCKS: No controller owns it")
		run("plan", "node/"+withBarePod, "--force", "--grace-period", "-1", "-o=json").Ends(0, `"verdict": "ready"`)
		run("plan", "no-such-node").Ends(1, `no node named "no-such-node"`)
		run("drain", "no-such-node").Ends(1, `no node named "no-such-node"`)
		run("drain", withBarePod).Ends(3, "nothing was changed", "add --force")
		run("drain", withBarePod, "-o", "json").Ends(3, `"code": "needs-consent"`)
		harness.LeftClean(pool)

		run("drain", withBarePod, "--force", "--ignore-daemonsets", "--delete-emptydir-data", "--grace-period=-1", "--timeout=5m").Ends(4, "1 pod")
		var drained api.Drain
		labtest.Must(pool.T, json.Unmarshal([]byte(withoutWaits(run("drain", node, "--reason", "kernel", "-o", "json").Ends(0))), &drained))
		pool.AwaitStarted("web", 2)
		if drained.State != drain.Succeeded || drained.Reason != "kernel" || len(pool.PodsOn(spare)) != 2 {
			pool.T.Errorf("the drain is %+v", drained)
		}
		// The first drain has given its claim back.
		run("drain", node).Ends(0, "Drained.")
		harness.LeftClean(pool, node, withBarePod)
	})
}

// withoutWaits leaves out what a slow start has printed before the JSON.
func withoutWaits(c harness.Command) string {
	_, rest, _ := strings.Cut(c.Output(), "{")
	return "{" + rest
}

func TestCtrlCAndATimeoutSayWhatIsLeft(t *testing.T) {
	bothWays(t, func(pool *labtest.Pool, node string, run func(...string) harness.Command) {
		harness.Guarded(pool)
		pool.Node()
		run("drain", node, "--timeout=1s").Ends(4, "Timed out", pool.Name+"/db-0", node+" stays cordoned")

		running := run("drain", node)
		harness.AwaitOutput(pool.T, running.Process, `(\d \S+/db-0: .*PodDisruptionBudget)`)
		harness.Run(pool.T, fromKubeconfig(pool), "drain", node).Ends(3, "is being drained by")
		run("plan", node, "--pod-selector=none").Ends(3, "Blocked")
		if sockets := listeningSockets(running.PID()); sockets > 0 {
			pool.T.Errorf("it has %d open ports", sockets)
		}
		running.Signal(syscall.SIGINT)
		running.Ends(4, "Cancelled", pool.Name+"/db-0", node+" stays cordoned")
		harness.LeftClean(pool, node)
	})
}

// listeningSockets counts a process's TCP sockets in the state LISTEN, on Linux.
func listeningSockets(pid int) (count int) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	own := sets.New[string]()
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		own.Insert(target)
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); fields[3] == "0A" && own.Has("socket:["+fields[9]+"]") {
				count++
			}
		}
	}
	return count
}

func TestReadinessIsAGateAndNeverAnEmptyPass(t *testing.T) {
	bothWays(t, func(pool *labtest.Pool, _ string, run func(...string) harness.Command) {
		pool.Run(pool.App("single").Deployment(1))
		pool.Node()
		run("readiness", "-n", pool.Name).Ends(0, "outage", "Deployment/single", "0 of them failing")
		run("readiness", "-n", pool.Name, "--fail-on", "blocks,outage").Ends(3)
		run("readiness", "-n", pool.Name, "--fail-on", "outage", "-o", "json").Ends(3, `"workload": "Deployment/single"`)
		run("readiness", "-n", "no-such").Ends(1, `no namespace "no-such"`)
		run("readiness", "--target-version", "next").Ends(1, "next")
	})
}

func TestWithoutAServerItHonoursMarksAndHasOnlyTheKubeconfigsRights(t *testing.T) {
	pool, inTurn := harness.NewPool(t, labtest.Full)
	queued := pool.Node()
	pool.Node()
	r := harness.Serve(t, pool.Kubeconfig).As(harness.Operator).Maintain(naming(inTurn, queued))
	r.Await("running: waiting queued")

	for _, command := range []string{"plan", "drain"} {
		harness.Run(t, fromKubeconfig(pool), command, inTurn).Ends(3, "is held by maintenance "+r.Now().ID)
	}
	harness.Run(t, fromKubeconfig(pool), "drain", queued, "--keep-node").Ends(0, "lab-admin asked to drain", "kubectl uncordon "+queued, "karpenter.sh/do-not-disrupt-")
	if taints := harness.TaintsOf(pool.ReadNode(queued)); !strings.Contains(taints, "nodeyard.io/maintenance") {
		t.Errorf("the queued node is left with the taints %s", taints)
	}

	_, reader := pool.Account(labtest.Allow("get list watch", "nodes", "pods", "namespaces"))
	asReader := []string{"KUBECONFIG=" + labtest.Kubeconfig(t, reader)}
	harness.Run(t, asReader, "drain", pool.Nodes[2]).Ends(1, "patch")
	harness.Run(t, asReader, "readiness", "-n", pool.Name).Ends(1, "no pass")
}

func TestADroppedConnectionIsResumedAndAFreezeStopsThePipeline(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	spare := pool.Node()
	s := harness.Serve(t, harness.Killable(pool), "--drain-claim=10s")
	omar, ana := s.CommandEnvironment(harness.Operator), s.CommandEnvironment(harness.Admin)

	running := harness.Run(t, omar, "drain", node)
	harness.AwaitOutput(t, running.Process, `(\d \S+/db-0: .*PodDisruptionBudget)`)
	s.Kill()
	harness.AwaitOutput(t, running.Process, "(The connection is lost)")
	s.Start()
	pool.DeleteBudget("db")
	if output := running.Ends(0, "db-0: Evicted and gone").Output(); strings.Count(output, "Cordoned "+node) != 1 {
		t.Errorf("an event is missed or repeated: %s", output)
	}

	harness.Run(t, omar, "freeze", "--reason", "INC-7", "--until", "2h").Ends(0, "The cluster is frozen until")
	harness.Run(t, omar, "plan", spare).Ends(3, "INC-7")
	harness.Run(t, omar, "drain", spare).Ends(3, "INC-7", "Nothing was changed")
	harness.Run(t, omar, "unfreeze").Ends(1, "needs the role admin")
	harness.Run(t, ana, "freeze", "--reason", "Sale", "--until", "1h", "-n", "no-such").Ends(1, "no namespace")
	harness.Run(t, ana, "unfreeze").Ends(0, "Lifted the freeze by omar: INC-7")
	s.As(harness.Viewer).Get("/api/v1/freezes").Is(http.StatusOK, `"total":0`)
	harness.Run(t, s.CommandEnvironment("wrong"), "plan", spare).Ends(1, "not known here")
}

func TestABadCommandLineIsRefusedByName(t *testing.T) {
	t.Parallel()
	nobody := "--server=http://" + harness.FreeAddress(t)
	for args, words := range map[string]string{
		"drain a --skip-wait-for-delete-timeout=60": "kubectl's --skip-wait-for-delete-timeout is not supported",
		"drain -l pool=a":                     "kubectl's -l is not supported",
		"drain a --dry-run=server":            `use "nodeyard plan"`,
		"drain a --forse":                     "--forse",
		"drain a b":                           "unexpected argument b",
		"readiness --fail-on bad":             "--fail-on",
		"readiness --fail-on=":                "names no severity",
		"drain a --token secret":              "is for a server",
		"freeze --reason a --until soon":      "such as 2h or 3d",
		"freeze --reason a":                   "give --server",
		"plan a":                              "No kubeconfig",
		"plan a " + nobody:                    "doesn't answer",
		"drain a --context staging " + nobody: "don't go with --server",
	} {
		harness.Run(t, nil, strings.Fields(args)...).Ends(1, words)
	}
}

func TestKubectlRunsItAsAPlugin(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	binary, err := harness.Binary()
	labtest.Must(t, err)
	plugins := t.TempDir()
	labtest.Must(t, os.Symlink(binary, filepath.Join(plugins, "kubectl-nodeyard")))
	for args, words := range map[string]string{"plan " + node + " --kubeconfig " + pool.Kubeconfig: "Can drain", "": "Usage: kubectl nodeyard"} {
		kubectl := labtest.KubectlCommand(t, "")
		kubectl.Args, kubectl.Env = append(kubectl.Args[:1], strings.Fields("nodeyard "+args)...), []string{"PATH=" + plugins}
		if output, err := kubectl.CombinedOutput(); err != nil || !strings.Contains(string(output), words) {
			t.Errorf("%s gives %v: %s", args, err, output)
		}
	}
}
