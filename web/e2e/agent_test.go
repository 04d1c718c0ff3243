//go:build unix

package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// machine is a real agent process, whose check "disk" passes while a file exists.
type machine struct {
	*lab.Process
	t            *testing.T
	token, state string
}

func startAgent(t *testing.T, s *harness.Server, host, moreChecks string) *machine {
	m := &machine{t: t, state: harness.WriteFile(t, "mounted", ""), token: harness.Decoded[api.AgentToken](s.As(harness.Admin).Post("/api/v1/hosts/"+host+"/token", "").Is(http.StatusOK)).Token}
	config := fmt.Sprintf("interval: 300ms\r\nchecks:\r\n  - {name: disk, command: [ls, %s], failures: 2, endpoint: '[2001:db8::1]:9100'}\r\n%s", m.state, moreChecks)
	m.Process = harness.Launch(t, nil, "agent", "--server", s.URL, "--token-file", harness.WriteFile(t, "token", m.token+"\n"), "--config", harness.WriteFile(t, "agent.yaml", config))
	s.As(harness.Admin).AwaitHost(host, func(h api.Host) bool {
		return len(h.Conditions) > 1 && h.Conditions[1].Status == "True" && h.Facts != nil
	})
	return m
}

func (m *machine) fail()    { labtest.Must(m.t, os.Remove(m.state)) }
func (m *machine) recover() { labtest.Must(m.t, os.WriteFile(m.state, nil, 0o600)) }

func TestAnAgentsReportsDriveStatusHealthAndEndpoints(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--host-timeout=5s")
	ana := s.As(harness.Admin)
	ana.AddHost("nas", `,"roles":["storage"],"cpu":1`)
	published := func() bool {
		return strings.Contains(ana.Get("/api/v1/endpoints").Body, `{"targets":["[2001:db8::1]:9100"],"labels":{"check":"disk","host":"nas"}}`)
	}
	m := startAgent(t, s, "nas", fmt.Sprintf("  - {name: web, http: %s/healthz}\n  - {name: port, tcp: %q}\n", s.URL, strings.TrimPrefix(s.URL, "http://")))

	h := ana.AwaitHost("nas", func(h api.Host) bool { return h.Healthy != nil && *h.Healthy })
	if h.Status != hosts.Running || *h.CPU != int64(runtime.NumCPU())*1000 || !published() {
		t.Errorf("the host is %+v", h)
	}
	ana.Do(http.MethodDelete, "/api/v1/hosts/nas", "").IsProblem(http.StatusConflict, "host-running")
	s.As(m.token).Get("/api/v1/hosts").Is(http.StatusUnauthorized)
	ana.Post("/api/v1/heartbeat", "{}").IsProblem(http.StatusUnauthorized, "bad-agent-token")
	s.As(m.token).Post("/api/v1/heartbeat", `{"checks":[{"name":"a b"}]}`).IsProblem(http.StatusBadRequest, "bad-heartbeat")

	m.fail()
	if h := ana.AwaitHost("nas", func(h api.Host) bool { return !*h.Healthy }); !strings.HasPrefix(*h.Reason, "disk: ls:") || published() {
		t.Errorf("with a failed check the host is %+v", h)
	}
	m.recover()
	labtest.Eventually(t, "the endpoint is back", published)
	m.Signal(syscall.SIGSTOP)
	if h := ana.AwaitStatus("nas", hosts.Unknown); h.Conditions[1].Status != "Unknown" || published() {
		t.Errorf("the lost host is %+v", h)
	}
	m.Signal(syscall.SIGCONT)
	ana.AwaitStatus("nas", hosts.Running)
	ana.Do(http.MethodPatch, "/api/v1/hosts/nas", `{"roles":["compute"]}`).Is(http.StatusOK, `"status":"offline"`)
	ana.Do(http.MethodPatch, "/api/v1/hosts/nas", `{"roles":[]}`).Is(http.StatusOK, `"status":"running"`)
	m.Signal(syscall.SIGTERM)
	if code := m.ExitCode(); code != 0 || ana.Host("nas").Status != hosts.Offline {
		t.Errorf("after a clean stop with code %d it is %s", code, ana.Host("nas").Status)
	}

	m = startAgent(t, s, "nas", "  - {name: hangs, command: [sleep, 1000], timeout: 100ms}\n")
	ana.AwaitHost("nas", func(h api.Host) bool { return h.Reason != nil && *h.Reason == "hangs: no answer within 100ms" })
	ana.Do(http.MethodDelete, "/api/v1/hosts/nas/token", "").Is(http.StatusNoContent)
	harness.AwaitOutput(t, m.Process, "(may have been revoked)")
}

func TestHeartbeatsWriteNothingAndOutagesMarkNobodyLost(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	// The timeline would record the nodes of other tests.
	s := harness.Serve(t, pool.Kubeconfig, "--host-timeout=5s", "--etcd-endpoints="+etcd.Endpoint, "--keep-timeline=0")
	s.As(harness.Admin).AddHost("nas", "")
	m := startAgent(t, s, "nas", "")
	beats := func() (count int) {
		_, after, _ := strings.Cut(s.As(harness.Viewer).Get("/metrics").Body, `_count{code="204",route="/api/v1/heartbeat"} `)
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
	s.Start()
	harness.AwaitOutput(t, s.Process, "(now leads)")
	m.Signal(syscall.SIGCONT)
	awaitBeats()
	etcd.Stop()
	harness.AwaitOutput(t, s.Process, "(no longer leads)")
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
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--host-timeout=5s")
	s.As(harness.Admin).AddHost("nas", "")
	m := startAgent(t, s, "nas", "")
	s.Kill()
	m.Kill()
	s.Args = append(s.Args, "--read-only")
	s.Start()
	s.As(harness.Admin).AwaitStatus("nas", hosts.Unknown)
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
		process := harness.Launch(t, nil, "agent", "--server=http://"+harness.FreeAddress(t), "--token-file", harness.WriteFile(t, "token", "a"), "--config", harness.WriteFile(t, "agent.yaml", content))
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
	chat := listen(t, func(*http.Request) int { return http.StatusOK })
	s := harness.Serve(t, pool.Kubeconfig, "--auto-cordon-conditions=KernelDeadlock", "--notify-url="+chat.URL, "--notify-format=json")
	ana := s.As(harness.Admin)
	stands := func(node string, stance autocordon.CordonStatus) {
		t.Helper()
		labtest.Eventually(t, node+" is "+string(stance), func() bool {
			return slices.ContainsFunc(harness.Decoded[api.List[api.Advice]](ana.Get("/api/v1/advice")).Items, func(a api.Advice) bool { return a.Node == node && a.Stance == stance })
		})
	}
	restartWith := func(flags ...string) {
		s.Kill()
		s.Args = append(s.Args, flags...)
		s.Start()
	}
	ana.Post("/api/v1/hosts/adopt", "").Is(http.StatusOK, `"total":3`)
	m := startAgent(t, s, first, "")

	m.fail()
	stands(first, autocordon.Advised)
	ana.Get("/").Says("#advice", first, "Check disk fails", "Cordon…")
	restartWith("--auto-cordon-after=1s")
	stands(first, autocordon.Cordoned)
	setDeadlock(pool, second, "True")
	stands(second, autocordon.AtLimit)
	ana.Get("/hosts").Says("#brake", "reached their limit")

	ana.Post("/api/v1/nodes/"+first+"/uncordon", "").Is(http.StatusOK)
	stands(second, autocordon.Cordoned)
	restartWith("--auto-cordon-max=3")
	setDeadlock(pool, third, "True")
	stands(third, autocordon.Cordoned)
	stands(first, autocordon.UncordonedByUser)
	m.recover()
	ana.Post("/api/v1/nodes/"+second+"/cordon", `{"reason":"mine"}`).Is(http.StatusOK)
	ana.AwaitHost(first, func(h api.Host) bool { return *h.Healthy })
	// Its recovery began before the second node's, so it has ended by the time that one's has.
	setDeadlock(pool, second, "False")
	labtest.Eventually(t, "only its own hold is lifted", func() bool { c := ana.Node(second).Cordon; return len(c.Holds) == 1 && c.Reason == "mine" })
	ana.Post("/api/v1/nodes/"+second+"/cordon", "").Is(http.StatusOK)
	setDeadlock(pool, first, "True")
	stands(first, autocordon.LastNode)
	setDeadlock(pool, third, "False")
	stands(first, autocordon.Cordoned)
	if pool.ReadNode(third).Spec.Unschedulable {
		t.Error("the recovered node is still cordoned")
	}
	ana.Get("/audit?q=auto-cordon+"+first).Says("#audit", "Check disk fails")
	chat.await(t, `"kind":"node","id":"`+first+`","state":"cordoned"`, `"id":"`+third+`","state":"recovered"`)
}
