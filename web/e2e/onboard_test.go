//go:build linux

package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	sshagent "golang.org/x/crypto/ssh/agent"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheWizardInstallsTheAgentUpToALiveHeartbeat(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	h, etcd := startSSHHost(t, 0), labtest.StartEtcd(t)
	s, b := harness.Serve(t, pool.Kubeconfig, append(recipes(t, "{name: peek, steps: [{name: peek, run: cp /etc/nodeyard/token /srv/token}]}"), "--etcd-endpoints="+etcd.Endpoint)...), harness.OpenBrowser(t)

	b.SignIn(s.URL+"/hosts", harness.Admin)
	b.Click("#add-host")
	b.Fill("[name=name]", "edge")
	b.Click("[value=compute]")
	b.Click("#save")
	b.Click("#onboard")
	b.Fill("[name=address]", h.address())
	b.Fill("[name=user]", "sudoer\r")
	b.Sees("#host-key", h.fingerprint)
	if strings.Contains(h.Output(), "password") {
		t.Error("a credential was sent before the key was confirmed")
	}
	b.Click("[name=hostKey]")
	b.Fill("[name=password]", sshPassword+"\r")
	b.Sees("#survey", runtime.GOARCH)
	b.Sees("#step-1", "Pending")
	b.Click("#approve button")
	b.Sees("#step-4", "starts detached")
	b.Sees("#onboarding-state", "Succeeded")

	ana := s.As(harness.Admin)
	if host := ana.Host("edge"); host.Status != hosts.Running || *host.HostKey != h.fingerprint {
		t.Errorf("the host is %+v", host)
	}
	ana.Onboard("edge", "agent", h.login()).IsProblem(http.StatusConflict, "already-installed")
	s.As(harness.Operator).Get("/api/v1/hosts/edge/onboarding").Is(http.StatusForbidden)
	stored, _ := etcd.Dump()
	ana.Onboard("edge", "peek", h.login()).Is(http.StatusAccepted)
	ana.FollowOnboarding("edge", onboard.Succeeded, "")
	for _, secret := range []string{"for tests", strings.TrimPrefix(h.read("token"), "edge:")} {
		if strings.Contains(stored+s.Output()+ana.Get("/audit").Body, secret) {
			t.Errorf("%q is in the store, the log or the audit record", secret)
		}
	}
	if _, err := os.Stat("/etc/nodeyard/token"); err == nil {
		t.Error("the machine's own files were touched")
	}
}

func TestEachWayInWorksAndEachFailureHasItsOwnMessage(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	h := startSSHHost(t, 0)
	keyring, socket := sshagent.NewKeyring(), filepath.Join(harness.Scratch, "ssh-agent")
	labtest.Must(t, keyring.Add(sshagent.AddedKey{PrivateKey: h.key}))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	labtest.Must(t, err)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	labtest.Must(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), silent.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = sshagent.ServeAgent(keyring, conn)
		}
	}()
	// It fails, so that it leaves no marker and can run again.
	s := harness.Serve(t, pool.Kubeconfig, recipes(t, `{name: who, steps: [{name: who, run: 'id -un; exit 3'}]}`)...)
	s.Kill()
	s.Environment = []string{"SSH_AUTH_SOCK=" + socket}
	s.Start()
	ana := s.As(harness.Admin)
	ana.AddHost("box", "")
	changed := func(edit func(*onboard.SSH)) onboard.SSH {
		login := h.login()
		edit(&login)
		return login
	}

	if seen := ana.Onboard("box", "who", changed(func(l *onboard.SSH) { l.HostKey = "" })).IsProblem(http.StatusUnprocessableEntity, "host-key-unconfirmed").HostKey; seen != h.fingerprint {
		t.Errorf("it shows the key %s", seen)
	}
	for code, edit := range map[string]func(*onboard.SSH){
		"ssh-auth-failed":     func(l *onboard.SSH) { l.Password = "wrong" },
		"ssh-refused":         func(l *onboard.SSH) { l.Address = harness.FreeAddress(t) },
		"ssh-timeout":         func(l *onboard.SSH) { l.Address = silent.Addr().String() },
		"address-not-allowed": func(l *onboard.SSH) { l.Address = fmt.Sprint("127.0.0.2:", h.port) },
		"sudo-missing":        func(l *onboard.SSH) { l.User = "stranger" },
		"sudo-refused":        func(l *onboard.SSH) { l.User = "plain" },
		"bad-ssh":             func(l *onboard.SSH) { l.PrivateKey, l.Passphrase = pemOf(h.key, "right"), "wrong" },
	} {
		if got := harness.Decoded[api.Problem](ana.Onboard("box", "who", changed(edit))); got.Code != code {
			t.Errorf("want %s, got %+v", code, got)
		}
	}
	for _, edit := range []func(*onboard.SSH){
		func(l *onboard.SSH) {
			l.Password, l.PrivateKey = "", strings.ReplaceAll(pemOf(h.key, ""), "\n", "\r\n")
		},
		func(l *onboard.SSH) { l.User, l.PrivateKey, l.Passphrase = "sudoer", pemOf(h.key, "right"), "right" },
		func(l *onboard.SSH) { l.Password, l.Agent, l.HostKey = "", true, "" },
		func(l *onboard.SSH) {
			if hasIPv6() {
				l.Address = fmt.Sprint("[::1]:", h.port)
			}
		},
	} {
		ana.Onboard("box", "who", changed(edit)).Is(http.StatusAccepted)
		if run := ana.FollowOnboarding("box", onboard.Failed, "exit status 3"); run.Steps[0].Log != "root\n" {
			t.Errorf("the step said %q", run.Steps[0].Log)
		}
	}

	h.stop()
	h = startSSHHost(t, h.port)
	if ana.Onboard("box", "who", h.login()).IsProblem(http.StatusConflict, "host-key-changed"); strings.Contains(h.Output(), "password") {
		t.Error("a credential went to a host with another key")
	}
	ana.Do(http.MethodDelete, "/api/v1/hosts/box/host-key", "").Is(http.StatusNoContent)
	ana.Onboard("box", "who", h.login()).Is(http.StatusAccepted)
}

const storageRecipe = `name: storage
steps:
  - name: first
    run: |
      echo ran >>/srv/first
      printf %s "$NODEYARD_CLUSTER" >/srv/cluster
      seq 20000; head -c 9 /srv/secret; sleep 0.3; tail -c +10 /srv/secret
  - {name: there already, check: "true", run: "false"}
  - name: waits
    run: |
      flock /srv/lock sh -c "trap '' TERM; echo waiting; until [ -e /srv/go ]; do sleep 0.1; done"
`

func TestARunIsCancelledInterruptedAndResumedWhereItStopped(t *testing.T) {
	const hostile = `a'; touch /srv/injected; '$(touch /srv/injected)`
	pool, _ := harness.NewPool(t, labtest.Bare)
	h := startSSHHost(t, 0)
	h.write("secret", sshPassword)
	flags := recipes(t, storageRecipe, `{name: slow, steps: [{name: slow, run: sleep 1000, timeoutSeconds: 1}]}`)
	s := harness.Serve(t, pool.Kubeconfig, append(flags, "--cluster-name", hostile)...)
	ana := s.As(harness.Admin)
	ana.AddHost("nas", "")
	startAndAwaitWaiting := func() {
		ana.Onboard("nas", "storage", h.login()).Is(http.StatusAccepted)
		labtest.Eventually(t, "the last step runs", func() bool {
			return strings.Contains(ana.Get("/api/v1/hosts/nas/onboarding").Body, `"running","log":"waiting`)
		})
	}

	startAndAwaitWaiting()
	ana.Onboard("nas", "slow", h.login()).IsProblem(http.StatusConflict, "host-busy")
	ana.AwaitStatus("nas", hosts.Installing)
	ana.Post("/api/v1/hosts/nas/onboarding/cancel", "").Is(http.StatusNoContent)
	run := ana.FollowOnboarding("nas", onboard.Failed, "ana has cancelled it")
	if log := run.Steps[0].Log; !strings.HasSuffix(log, "20000\n[hidden]") || len(log) > 17<<10 || run.Steps[1].State != onboard.Skipped {
		t.Errorf("the log has %d bytes and ends with %q; the second step is %s", len(log), log[max(len(log)-40, 0):], run.Steps[1].State)
	}
	labtest.Eventually(t, "the script was stopped", func() bool { return exec.Command("flock", "-n", filepath.Join(h.folder, "lock"), "true").Run() == nil })

	startAndAwaitWaiting()
	restored := restoreOf(t, s)
	s.Kill()
	harness.Serve(t, pool.Kubeconfig, append(flags, restored)...).As(harness.Admin).FollowOnboarding("nas", onboard.Failed, "interrupted")
	s.Start()
	ana.FollowOnboarding("nas", onboard.Failed, "interrupted")
	ana.AwaitStatus("nas", hosts.InstallFailed)
	h.write("go", "")
	ana.Onboard("nas", "storage", h.login()).Is(http.StatusAccepted)
	ana.FollowOnboarding("nas", onboard.Succeeded, "")
	if _, err := os.Stat(filepath.Join(h.folder, "injected")); h.read("first") != "ran\n" || h.read("cluster") != hostile || err == nil {
		t.Errorf("the first step left %q and %q", h.read("first"), h.read("cluster"))
	}
	ana.Onboard("nas", "slow", h.login()).Is(http.StatusAccepted, `"roles":["storage"]`)
	ana.FollowOnboarding("nas", onboard.Failed, "timed out after 1s")

	other := harness.Serve(t, labtest.Full(t).Kubeconfig, flags...).As(harness.Admin)
	other.AddHost("nas", "")
	other.Onboard("nas", "slow", h.login()).IsProblem(http.StatusConflict, "other-cluster")
}

func TestARetryReplacesARevokedTokenAndAnOldAgentProvesNothing(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	h := startSSHHost(t, 0)
	s := harness.Serve(t, pool.Kubeconfig, recipes(t, `
name: silent
steps:
  - name: token
    needs: agentToken
    check: sha256sum /srv/token | grep -q "^${NODEYARD_AGENT_TOKEN_SHA256:-none} "
    run: printf %s "$NODEYARD_AGENT_TOKEN" >/srv/token
  - {name: start, run: echo started >>/srv/starts}
  - {name: beat, await: heartbeat, timeoutSeconds: 1}
`)...)
	ana := s.As(harness.Admin)
	ana.AddHost("box", "")
	startAgent(t, s, "box", "")
	tryAndCountStarts := func() int {
		ana.Onboard("box", "silent", h.login()).Is(http.StatusAccepted)
		ana.FollowOnboarding("box", onboard.Failed, "timed out")
		return strings.Count(h.read("starts"), "started")
	}

	if first, again := tryAndCountStarts(), tryAndCountStarts(); first != 1 || again != 1 {
		t.Errorf("the agent was started %d and then %d times", first, again)
	}
	ana.Do(http.MethodDelete, "/api/v1/hosts/box/token", "").Is(http.StatusNoContent)
	if starts := tryAndCountStarts(); starts != 2 {
		t.Errorf("with a revoked token, the agent was started %d times", starts)
	}
}

func TestOnboardingIsOffUntilRangesAreAllowedAndABrokenRecipeIsNamed(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.AddHost("box", "")
	ana.Onboard("box", "agent", onboard.SSH{Address: harness.FreeAddress(t)}).IsProblem(http.StatusForbidden, "onboarding-off", "--onboard-cidrs")
	ana.Get("/hosts/box/onboard").Says("#onboarding-off", "--onboard-cidrs")

	for text, says := range map[string]string{
		"name: a\nsteps:\n  - name: b\n    run: c\n  - name: d\n": "0.yaml can't be used: line 5: the step needs one of run and await",
		"name: a\nsteps:\n  - nam: b\n":                           "line 3: field nam",
		"\nname: agent\n":                                         "line 2: another recipe",
	} {
		if process := harness.Launch(t, nil, recipes(t, text)...); process.ExitCode() != 1 || !strings.Contains(process.Output(), says) {
			t.Errorf("%q gives %s", text, process.Output())
		}
	}
}

func TestARetryInstallsAReplacedTokenWhateverTheStepChecks(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	h := startSSHHost(t, 0)
	const recipe = `{name: %[1]s, steps: [{name: token, needs: agentToken, check: '%[2]s', run: 'printf %%s "$NODEYARD_AGENT_TOKEN" >/srv/%[1]s'}, {name: fail, run: exit 3}]}`
	s := harness.Serve(t, pool.Kubeconfig, recipes(t, fmt.Sprintf(recipe, "unchecked", ""), fmt.Sprintf(recipe, "checked", "test -f /srv/checked"))...)
	ana := s.As(harness.Admin)
	ana.AddHost("box", "")
	for _, name := range []string{"unchecked", "checked"} {
		try := func() (token string) {
			ana.Onboard("box", name, h.login()).Is(http.StatusAccepted)
			ana.FollowOnboarding("box", onboard.Failed, "exit status 3")
			return h.read(name)
		}
		if first, again := try(), try(); first != again {
			t.Errorf("%s: a plain retry replaced the token", name)
		}
		ana.Post("/api/v1/hosts/box/token", "").Is(http.StatusOK)
		s.As(try()).Post("/api/v1/heartbeat", "{}").Is(http.StatusNoContent)
	}
}
