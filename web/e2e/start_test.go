package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"
	"k8s.io/client-go/rest"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestEachBadStartGetsOneClearMessage(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	running := harness.Serve(t, pool.Kubeconfig)
	withConfig := func(edit func(*rest.Config)) string {
		config := rest.CopyConfig(pool.Config)
		edit(config)
		return labtest.Kubeconfig(t, config)
	}
	_, noWatch := pool.Account(labtest.Allow("get list", "nodes", "pods", "namespaces"), labtest.Allow("watch", "nodes"))
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	labtest.Must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	good := "--kubeconfig=" + pool.Kubeconfig

	for says, args := range map[string][]string{
		"No kubeconfig":                    {},
		"no such file":                     {"--kubeconfig=missing"},
		`"nowhere" does not exist`:         {good, "--context=nowhere"},
		"connection refused":               {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.Host = "https://" + harness.FreeAddress(t) })},
		"no answer in time":                {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.Host = "https://" + silent.Addr().String() })},
		"credentials rejected":             {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.BearerToken = "wrong" })},
		"may not watch pods":               {"--kubeconfig=" + labtest.Kubeconfig(t, noWatch)},
		"address already in use":           {good, "--listen=" + strings.TrimPrefix(running.URL, "http://")},
		"in use by another":                {good, "--data-dir=" + running.Args[5]},
		"not a directory":                  {good, "--data-dir=" + running.TokensFile},
		"Check --etcd-endpoints":           {good, "--etcd-endpoints=" + harness.FreeAddress(t)},
		"line 2: the third field":          {good, "--tokens-file=" + harness.WriteFile(t, "tokens", "one,ana,admin\nsecret,bo,root\n")},
		"--public-url must look":           {good, "--public-url=example.com/nodes"},
		"--frame-ancestors takes":          {good, "--frame-ancestors=https://a.example; script-src *"},
		"--authorization=kubernetes shows": {good, "--oidc-issuer=https://id.example", "--oidc-client-id=nodeyard", "--oidc-viewer-groups=staff"},
		"--authorization=roles shows":      {good, "--proxy-user-header=X-User", "--proxy-groups-header=X-Groups", "--trusted-proxies=127.0.0.1/32", "--oidc-viewer-groups=staff"},
		"--oidc-client-id go toget":        {good, "--oidc-issuer=https://id.example"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			process := harness.Launch(t, []string{"NODEYARD_LISTEN=127.0.0.1:0"}, args...)
			labtest.Eventually(t, "it has exited", func() bool { return harness.Exited(process) })
			output := process.Output()
			if process.ExitCode() != 1 || !strings.Contains(output, says) || strings.Count(output, "\n") != 1 || strings.Contains(output, "secret") {
				t.Errorf("exit code %d, and:\n%s", process.ExitCode(), output)
			}
		})
	}
}

func TestTheClusterIsFoundAsKubectlFindsIt(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	const context = "arn:aws:eks:eu-west-1:1234:cluster/prod"
	below := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		http.StripPrefix("/k8s/clusters/c-1", server).ServeHTTP(w, r)
	})
	clusters := harness.WriteFile(t, "clusters", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":%q,
		"clusters":[{"name":"c","cluster":{"server":%q,"certificate-authority":"ca.pem"}}]}`, context, below.Host+"/k8s/clusters/c-1"))
	labtest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(clusters), "ca.pem"), below.CAData, 0o600))
	credential := fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, pool.Config.BearerToken)
	users := harness.WriteFile(t, "users", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","contexts":[{"name":%q,"context":{"cluster":"c","user":"u"}}],
		"users":[{"name":"u","user":{"exec":{"apiVersion":"client.authentication.k8s.io/v1","interactiveMode":"Never","command":"echo","args":[%q]}}}]}`, context, credential))

	process := harness.Launch(t, []string{"KUBECONFIG=" + clusters + string(os.PathListSeparator) + users}, "--listen=127.0.0.1:0")
	address, link, _ := strings.Cut(harness.AwaitOutput(t, process, `Sign in as admin: (\S+)\n`), "/login")
	harness.AwaitReady(t, address)
	browser := harness.Client{T: t, Base: address}.WithCookies()
	browser.Get("/").Is(http.StatusUnauthorized)
	browser.Get("/login" + link).Is(http.StatusSeeOther)
	browser.Get("/nodes/"+node).Is(http.StatusOK).Says(".top", context, "admin")
}

func TestReadOnlyNeedsReadPermissionsAloneAndChangesNothing(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	_, least := pool.Account(labtest.Allow("get list watch", "nodes", "pods"), labtest.Allow("get", "namespaces"))
	s := harness.Serve(t, labtest.Kubeconfig(t, labtest.Through(t, least, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		server.ServeHTTP(w, r)
	})), "--read-only")
	ana := s.As(harness.Admin)

	ana.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "read-only")
	ana.Post("/api/v1/drains", `{"node":"`+node+`"}`).IsProblem(http.StatusForbidden, "read-only")
	ana.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, "may not list poddisruptionbudgets")
	if page := ana.Get("/nodes/"+node).Is(http.StatusOK).Says(".top", "read-only"); page.Page().Find("main form").Length() > 0 {
		t.Error("the page offers an action")
	}
}

func TestTLSAndTheWarningWithout(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	secure := harness.Launch(t, nil, "--kubeconfig", pool.Kubeconfig, "--listen=127.0.0.1:0", "--tls-cert-file", pool.Path("serving.crt"), "--tls-key-file", pool.Path("serving.key"))
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(pool.Config.CAData)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, harness.AwaitOutput(t, secure, `admin: (https\S+)\n`), nil)
	labtest.Must(t, err)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}).RoundTrip(request)
	labtest.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	if cookie := response.Cookies()[0]; !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v", cookie)
	}

	// With no kubeconfig it exits before it serves anything.
	if harness.AwaitOutput(t, harness.Launch(t, nil, "--listen=:0"), "(plain HTTP beyond loopback)"); strings.Contains(secure.Output(), "plain HTTP") {
		t.Error("it warned although it serves TLS")
	}
}

func TestTerminationClosesSocketsAndExitsCleanly(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	live := s.As(harness.Viewer).Socket("/api/v1/live")
	s.Signal(syscall.SIGTERM)
	if _, code := harness.ReadToEnd[api.Changed](live); code != websocket.CloseGoingAway || s.ExitCode() != 0 {
		t.Errorf("the socket closed with %d, and the server exited with %d", code, s.ExitCode())
	}
}

// childrenOf finds processes by their parent, to see that they end.
func childrenOf(t *testing.T, parent *lab.Process) (folders []string) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent.PID()))
	labtest.Must(t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, pid := range strings.Fields(string(children)) {
			folders = append(folders, "/proc/"+pid)
		}
	}
	return folders
}

func TestTheDemoNeedsNoClusterAndLeavesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	t.Parallel()
	ownStore := filepath.Join(t.TempDir(), "store")
	environment := []string{"NODEYARD_KUBE_BIN=" + string(labtest.Binaries(t)), "NODEYARD_CONTEXT=production", "NODEYARD_DATA_DIR=" + ownStore}
	demo := harness.Launch(t, environment, "demo", "--listen=127.0.0.1:0")
	address, token, _ := strings.Cut(harness.AwaitOutput(t, demo, `Sign in as admin: (\S+)\n`), "/login?token=")
	kubeconfig := harness.AwaitOutput(t, demo, `KUBECONFIG=(\S+)`)
	harness.AwaitReady(t, address)
	ana := harness.Client{T: t, Base: address}.With("Authorization", "Bearer "+token)

	totals := harness.Decoded[api.Cluster](ana.Get("/api/v1/cluster"))
	if totals.Nodes != 14 || totals.Ready != 13 || totals.Resources["nvidia.com/gpu"].Requests != 3 {
		t.Errorf("the demo has %+v", totals)
	}
	ana.Get("/nodes/worker-09").Is(http.StatusOK).Says("#dead-node", "Last heartbeat", "data/queue-0", "data-queue-data")
	ana.Get("/workloads?namespace=ml").Says("#workloads", "Job/train-ranker")
	ana.AwaitText("/", "#attention", "Overdue").Says("#attention", "Not ready", "worker-09")
	ana.Get("/timeline").Says("#entries", "18 pods", "kured", "That happened 12 times")
	ana.Get("/nodes/spot-7f2c").Says("#node-timeline", "SpotInterrupted")
	ana.AwaitText("/hosts", "#hosts", "storage-01")
	tenant := harness.Client{T: t}.WithCookies()
	next := tenant.Get(harness.AwaitOutput(t, demo, `sign in as a tenant.*: (\S+)\n`)).Is(http.StatusSeeOther).Header.Get("Location")
	tenant.Get(address+next).Says("#workloads", "shop Deployment/checkout")
	tenant.Get(address+"/nodes/worker-09").Says("#dead-node", "1 volume of other tenants")
	if output, err := labtest.KubectlCommand(t, kubeconfig, "get", "pdb", "-n", "data").CombinedOutput(); err != nil || !strings.Contains(string(output), "postgres") {
		t.Errorf("kubectl says %s: %v", output, err)
	}

	night, err := url.Parse(harness.AwaitOutput(t, demo, `get patched: (\S+)\n`))
	labtest.Must(t, err)
	form := night.Query()
	form["deleteEmptyDirData"] = ana.Get(night.RequestURI()).Form("#maintenance-form", "deleteEmptyDirData")["deleteEmptyDirData"]
	board := ana.Submit(night.Path, form).Is(http.StatusSeeOther).Header.Get("Location")
	replacement, err := url.Parse(harness.AwaitOutput(t, demo, `get new nodes: (\S+)\n`))
	labtest.Must(t, err)
	replacing := ana.Submit(replacement.Path, replacement.Query()).Is(http.StatusSeeOther).Header.Get("Location")
	for _, node := range []string{"worker-01", "worker-04", "worker-02", "worker-05", "worker-06"} {
		ana.AwaitText(board, "#result-"+node, "As expected")
	}
	ana.AwaitText(board, "#maintenance-state", "Ended")
	ana.Get(board).Says("#maintenance-headline", "had no Ready replica for", "5 nodes done.")
	if headline := ana.AwaitText(replacing, "#maintenance-headline", "Replaced: render-0").Text("#maintenance-headline"); !strings.HasPrefix(headline, "2 nodes done.") {
		t.Errorf("the replacement says %s", headline)
	}

	left := append(childrenOf(t, demo), filepath.Dir(kubeconfig), ownStore)
	demo.Signal(os.Interrupt)
	if code := demo.ExitCode(); code != 0 || len(left) != 5 {
		t.Errorf("exit code %d, with %v", code, left)
	}
	for _, path := range left {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
}

func TestTheDemoPointsToKindWhereItCannotGetAControlPlane(t *testing.T) {
	t.Parallel()
	// With no folder for its cache, it gives up before any download.
	demo := harness.Launch(t, []string{"PATH=", "HOME=", "XDG_CACHE_HOME="}, "demo", "--listen=127.0.0.1:0")
	if code := demo.ExitCode(); code != 1 || !strings.Contains(demo.Output(), "create a cluster with kind") {
		t.Errorf("exit code %d, and:\n%s", code, demo.Output())
	}
}

func TestAPageShowsTheProgressOfTheFirstSyncAndThenGoesOn(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	release := make(chan struct{})
	slow := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// The check of the permissions asks for one pod, and passes.
		if r.URL.Path == "/api/v1/pods" && r.URL.Query().Get("limit") != "1" && r.URL.Query().Get("watch") == "" {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
	})
	address := harness.FreeAddress(t)
	process := harness.Launch(t, nil, "--kubeconfig", labtest.Kubeconfig(t, slow), "--listen", address, "--tokens-file", harness.WriteFile(t, "tokens", harness.Tokens))
	harness.AwaitOutput(t, process, "(Nodeyard serves)")
	b := harness.OpenBrowser(t)
	b.SignIn("http://"+address+"/nodes/"+node, harness.Viewer)
	b.Until(`/[1-9]\d* nodes and 0 pods so far/.test(document.querySelector('main').innerText)`)
	harness.Client{T: t, Base: "http://" + address}.Get("/readyz").Is(http.StatusServiceUnavailable)
	close(release)
	b.Sees("h1", node)
}

func TestTheEtcdPasswordComesFromItsFlagAndIsNeverPrinted(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	root := etcd.Client()
	_, added := root.UserAdd(t.Context(), "root", "right-secret")
	_, granted := root.UserGrantRole(t.Context(), "root", "root")
	_, enabled := root.AuthEnable(t.Context())
	labtest.Must(t, errors.Join(added, granted, enabled))
	store := []string{"--etcd-endpoints=" + etcd.Endpoint, "--etcd-username=root"}

	refused := harness.Launch(t, nil, append(store, "--etcd-password=wrong-secret", "--kubeconfig="+pool.Kubeconfig, "--listen=127.0.0.1:0")...)
	if code := refused.ExitCode(); code != 1 || !strings.Contains(refused.Output(), "authentication failed") {
		t.Errorf("exit code %d, and:\n%s", code, refused.Output())
	}
	s := harness.Serve(t, pool.Kubeconfig, append(store, "--etcd-password=right-secret")...)
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/cordon", "").Is(http.StatusOK)
	s.As(harness.Admin).Get("/api/v1/audit").Is(http.StatusOK, node)
	if output := refused.Output() + s.Output(); strings.Contains(output, "-secret") {
		t.Errorf("a password is printed:\n%s", output)
	}
}
