//go:build unix

package web_test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// machine is a real agent process, whose check "disk" passes while a file exists.
type machine struct {
	*lab.Process
	t            *testing.T
	token, state string
}

func startAgent(t *testing.T, s *server, host, moreChecks string) *machine {
	m := &machine{t: t, state: writeFile(t, "mounted", ""), token: decoded[api.AgentToken](s.as(admin).post("/api/v1/hosts/"+host+"/token", "").is(http.StatusOK)).Token}
	config := fmt.Sprintf("interval: 300ms\r\nchecks:\r\n  - {name: disk, command: [ls, %s], failures: 2, endpoint: '[2001:db8::1]:9100'}\r\n%s", m.state, moreChecks)
	m.Process = launch(t, nil, "agent", "--server", s.URL, "--token-file", writeFile(t, "token", m.token+"\n"), "--config", writeFile(t, "agent.yaml", config))
	s.as(admin).awaitHost(host, func(h api.Host) bool {
		return len(h.Conditions) > 1 && h.Conditions[1].Status == "True" && h.Facts != nil
	})
	return m
}

func (m *machine) fail()    { labtest.Must(m.t, os.Remove(m.state)) }
func (m *machine) recover() { labtest.Must(m.t, os.WriteFile(m.state, nil, 0o600)) }

func TestAnAgentsReportsDriveStatusHealthAndEndpoints(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--host-timeout=5s")
	ana := s.as(admin)
	ana.addHost("nas", `,"roles":["storage"],"cpu":1`)
	published := func() bool {
		return strings.Contains(ana.get("/api/v1/endpoints").body, `{"targets":["[2001:db8::1]:9100"],"labels":{"check":"disk","host":"nas"}}`)
	}
	m := startAgent(t, s, "nas", fmt.Sprintf("  - {name: web, http: %s/healthz}\n  - {name: port, tcp: %q}\n", s.URL, strings.TrimPrefix(s.URL, "http://")))

	h := ana.awaitHost("nas", func(h api.Host) bool { return h.Healthy != nil && *h.Healthy })
	if h.Status != hosts.Running || *h.CPU != int64(runtime.NumCPU())*1000 || !published() {
		t.Errorf("the host is %+v", h)
	}
	ana.do(http.MethodDelete, "/api/v1/hosts/nas", "").isProblem(http.StatusConflict, "host-running")
	s.as(m.token).get("/api/v1/hosts").is(http.StatusUnauthorized)
	ana.post("/api/v1/heartbeat", "{}").isProblem(http.StatusUnauthorized, "bad-agent-token")
	s.as(m.token).post("/api/v1/heartbeat", `{"checks":[{"name":"a b"}]}`).isProblem(http.StatusBadRequest, "bad-heartbeat")

	m.fail()
	if h := ana.awaitHost("nas", func(h api.Host) bool { return !*h.Healthy }); !strings.HasPrefix(*h.Reason, "disk: ls:") || published() {
		t.Errorf("with a failed check the host is %+v", h)
	}
	m.recover()
	labtest.Eventually(t, "the endpoint is back", published)
	m.Signal(syscall.SIGSTOP)
	if h := ana.awaitStatus("nas", hosts.Unknown); h.Conditions[1].Status != "Unknown" || published() {
		t.Errorf("the lost host is %+v", h)
	}
	m.Signal(syscall.SIGCONT)
	ana.awaitStatus("nas", hosts.Running)
	ana.do(http.MethodPatch, "/api/v1/hosts/nas", `{"roles":["compute"]}`).is(http.StatusOK, `"status":"offline"`)
	ana.do(http.MethodPatch, "/api/v1/hosts/nas", `{"roles":[]}`).is(http.StatusOK, `"status":"running"`)
	m.Signal(syscall.SIGTERM)
	if code := m.ExitCode(); code != 0 || ana.host("nas").Status != hosts.Offline {
		t.Errorf("after a clean stop with code %d it is %s", code, ana.host("nas").Status)
	}

	m = startAgent(t, s, "nas", "  - {name: hangs, command: [sleep, 1000], timeout: 100ms}\n")
	ana.awaitHost("nas", func(h api.Host) bool { return h.Reason != nil && *h.Reason == "hangs: no answer within 100ms" })
	ana.do(http.MethodDelete, "/api/v1/hosts/nas/token", "").is(http.StatusNoContent)
	awaitOutput(t, m.Process, "(may have been revoked)")
}

func TestHeartbeatsWriteNothingAndOutagesMarkNobodyLost(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	// The timeline would record the nodes of other tests.
	s := serve(t, pool.Kubeconfig, "--host-timeout=5s", "--etcd-endpoints="+etcd.Endpoint, "--keep-timeline=0")
	s.as(admin).addHost("nas", "")
	m := startAgent(t, s, "nas", "")
	beats := func() (count int) {
		_, after, _ := strings.Cut(s.as(viewer).get("/metrics").body, `_count{code="204",route="/api/v1/heartbeat"} `)
		_, _ = fmt.Sscan(after, &count)
		return count
	}
	awaitBeats := func() {
		from := beats()
		labtest.Eventually(t, "ten more heartbeats are heard", func() bool { return beats() > from+10 })
	}

	labtest.Eventually(t, "the start's last write, of the control plane's members, is done", func() bool {
		dump, _ := etcd.Dump()
		return strings.Contains(dump, "/members ")
	})
	contentBefore, before := etcd.Dump()
	awaitBeats()
	if content, after := etcd.Dump(); after != before {
		t.Errorf("the store went from revision %d:\n%s\nto %d:\n%s", before, contentBefore, after, content)
	}
	s.Kill()
	labtest.Eventually(t, "the lease has lapsed", func() bool { dump, _ := etcd.Dump(); return !strings.Contains(dump, "host-pulses") })
	m.Signal(syscall.SIGSTOP)
	s.start()
	awaitOutput(t, s.Process, "(now leads)")
	m.Signal(syscall.SIGCONT)
	awaitBeats()
	etcd.Stop()
	awaitOutput(t, s.Process, "(no longer leads)")
	etcd.Start()
	awaitBeats()

	_, last := etcd.Dump()
	for batch := range etcd.Client().Watch(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(before)) {
		for _, event := range batch.Events {
			if strings.Contains(string(event.Kv.Value), `"lost":true`) {
				t.Fatal("the host was marked lost")
			}
		}
		if batch.Events[len(batch.Events)-1].Kv.ModRevision >= last {
			break
		}
	}
}

func TestAReadOnlyServerStillNoticesALostHost(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--host-timeout=5s")
	s.as(admin).addHost("nas", "")
	m := startAgent(t, s, "nas", "")
	s.Kill()
	m.Kill()
	s.args = append(s.args, "--read-only")
	s.start()
	s.as(admin).awaitStatus("nas", hosts.Unknown)
}

func TestABadAgentConfigurationIsNamed(t *testing.T) {
	t.Parallel()
	for content, says := range map[string]string{
		"checks:\n  - name: a\n    htp: x":                   "line 3: field htp",
		"checks: [{name: a}]":                                "check 1: it needs exactly one",
		"checks: [{name: a, tcp: '192.0.2.1'}]":              "host:port",
		"interval: soon":                                     "line 1",
		"checks: [{name: a, command: [a], endpoint: '::1'}]": "[2001:db8::5]:9100",
	} {
		process := launch(t, nil, "agent", "--server=http://"+freeAddress(t), "--token-file", writeFile(t, "token", "a"), "--config", writeFile(t, "agent.yaml", content))
		if process.ExitCode() != 1 || !strings.Contains(process.Output(), says) {
			t.Errorf("%q gives %s", content, process.Output())
		}
	}
}

func setDeadlock(pool *labtest.Pool, node, status string) {
	_, err := pool.Client.CoreV1().Nodes().PatchStatus(pool.T.Context(), node, []byte(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"`+status+`"}]}}`))
	labtest.Must(pool.T, err)
}

func TestAutomaticCordonsHaveABrakeAndYieldToPeople(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "ailing", APIServerOnly: true}))
	first, second, third := pool.Node(), pool.Node(), pool.Node()
	s := serve(t, pool.Kubeconfig, "--auto-cordon-conditions=KernelDeadlock")
	ana := s.as(admin)
	stands := func(node string, stance autocordon.CordonStatus) {
		t.Helper()
		labtest.Eventually(t, node+" is "+string(stance), func() bool {
			return slices.ContainsFunc(decoded[api.List[api.Advice]](ana.get("/api/v1/advice")).Items, func(a api.Advice) bool { return a.Node == node && a.Stance == stance })
		})
	}
	restartWith := func(flags ...string) {
		s.Kill()
		s.args = append(s.args, flags...)
		s.start()
	}
	ana.post("/api/v1/hosts/adopt", "").is(http.StatusOK, `"total":3`)
	m := startAgent(t, s, first, "")

	m.fail()
	stands(first, autocordon.Advised)
	ana.get("/").says("#advice", first, "Check disk fails", "Cordon…")
	restartWith("--auto-cordon-after=1s")
	stands(first, autocordon.Cordoned)
	setDeadlock(pool, second, "True")
	stands(second, autocordon.AtLimit)
	ana.get("/hosts").says("#brake", "reached their limit")

	ana.post("/api/v1/nodes/"+first+"/uncordon", "").is(http.StatusOK)
	stands(second, autocordon.Cordoned)
	restartWith("--auto-cordon-max=3")
	setDeadlock(pool, third, "True")
	stands(third, autocordon.Cordoned)
	stands(first, autocordon.UncordonedByUser)
	m.recover()
	ana.post("/api/v1/nodes/"+second+"/cordon", `{"reason":"mine"}`).is(http.StatusOK)
	ana.awaitHost(first, func(h api.Host) bool { return *h.Healthy })
	// Its recovery began before the second node's, so it has ended by the time that one's has.
	setDeadlock(pool, second, "False")
	labtest.Eventually(t, "only its own hold is lifted", func() bool { c := ana.node(second).Cordon; return len(c.Holds) == 1 && c.Reason == "mine" })
	ana.post("/api/v1/nodes/"+second+"/cordon", "").is(http.StatusOK)
	setDeadlock(pool, first, "True")
	stands(first, autocordon.LastNode)
	setDeadlock(pool, third, "False")
	stands(first, autocordon.Cordoned)
	if pool.ReadNode(third).Spec.Unschedulable {
		t.Error("the recovered node is still cordoned")
	}
	ana.get("/audit?q=auto-cordon+"+first).says("#audit", "Check disk fails")
}
