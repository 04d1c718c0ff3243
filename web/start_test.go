package web_test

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
)

func TestEachBadStartGetsOneClearMessage(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	running := serve(t, pool.Kubeconfig)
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
		"connection refused":               {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.Host = "https://" + freeAddress(t) })},
		"no answer in time":                {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.Host = "https://" + silent.Addr().String() })},
		"credentials rejected":             {"--kubeconfig=" + withConfig(func(c *rest.Config) { c.BearerToken = "wrong" })},
		"may not watch pods":               {"--kubeconfig=" + labtest.Kubeconfig(t, noWatch)},
		"address already in use":           {good, "--listen=" + strings.TrimPrefix(running.URL, "http://")},
		"in use by another":                {good, "--data-dir=" + running.args[5]},
		"not a directory":                  {good, "--data-dir=" + running.TokensFile},
		"Check --etcd-endpoints":           {good, "--etcd-endpoints=" + freeAddress(t)},
		"line 2: the third field":          {good, "--tokens-file=" + writeFile(t, "tokens", "one,ana,admin\nsecret,bo,root\n")},
		"--public-url must look":           {good, "--public-url=example.com/nodes"},
		"--frame-ancestors takes":          {good, "--frame-ancestors=https://a.example; script-src *"},
		"--authorization=kubernetes shows": {good, "--oidc-issuer=https://id.example", "--oidc-client-id=nodeyard", "--oidc-viewer-groups=staff"},
		"--authorization=roles shows":      {good, "--proxy-user-header=X-User", "--proxy-groups-header=X-Groups", "--trusted-proxies=127.0.0.1/32", "--oidc-viewer-groups=staff"},
		"--oidc-client-id go toget":        {good, "--oidc-issuer=https://id.example"},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			process := launch(t, []string{"NODEYARD_LISTEN=127.0.0.1:0"}, args...)
			labtest.Eventually(t, "it has exited", func() bool { return exited(process) })
			output := process.Output()
			if process.ExitCode() != 1 || !strings.Contains(output, says) || strings.Count(output, "\n") != 1 || strings.Contains(output, "secret") {
				t.Errorf("exit code %d, and:\n%s", process.ExitCode(), output)
			}
		})
	}
}

func TestTheClusterIsFoundAsKubectlFindsIt(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	const context = "arn:aws:eks:eu-west-1:1234:cluster/prod"
	below := labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		http.StripPrefix("/k8s/clusters/c-1", server).ServeHTTP(w, r)
	})
	clusters := writeFile(t, "clusters", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":%q,
		"clusters":[{"name":"c","cluster":{"server":%q,"certificate-authority":"ca.pem"}}]}`, context, below.Host+"/k8s/clusters/c-1"))
	labtest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(clusters), "ca.pem"), below.CAData, 0o600))
	credential := fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, pool.Config.BearerToken)
	users := writeFile(t, "users", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","contexts":[{"name":%q,"context":{"cluster":"c","user":"u"}}],
		"users":[{"name":"u","user":{"exec":{"apiVersion":"client.authentication.k8s.io/v1","interactiveMode":"Never","command":"echo","args":[%q]}}}]}`, context, credential))

	process := launch(t, []string{"KUBECONFIG=" + clusters + string(os.PathListSeparator) + users}, "--listen=127.0.0.1:0")
	address, link, _ := strings.Cut(awaitOutput(t, process, `Sign in as admin: (\S+)\n`), "/login")
	awaitReady(t, address)
	browser := client{t: t, base: address}.withCookies()
	browser.get("/").is(http.StatusUnauthorized)
	browser.get("/login" + link).is(http.StatusSeeOther)
	browser.get("/nodes/"+node).is(http.StatusOK).says(".top", context, "admin")
}

func TestReadOnlyNeedsReadPermissionsAloneAndChangesNothing(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	_, least := pool.Account(labtest.Allow("get list watch", "nodes", "pods"), labtest.Allow("get", "namespaces"))
	s := serve(t, labtest.Kubeconfig(t, labtest.Through(t, least, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		server.ServeHTTP(w, r)
	})), "--read-only")
	ana := s.as(admin)

	ana.post("/api/v1/nodes/"+node+"/cordon", "").isProblem(http.StatusForbidden, "read-only")
	ana.post("/api/v1/drains", `{"node":"`+node+`"}`).isProblem(http.StatusForbidden, "read-only")
	ana.post("/api/v1/plans", `{"nodes":["`+node+`"]}`).is(http.StatusOK, "may not list poddisruptionbudgets")
	if page := ana.get("/nodes/"+node).is(http.StatusOK).says(".top", "read-only"); page.page().Find("main form").Length() > 0 {
		t.Error("the page offers an action")
	}
}

func TestTLSAndTheWarningWithout(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	secure := launch(t, nil, "--kubeconfig", pool.Kubeconfig, "--listen=127.0.0.1:0", "--tls-cert-file", pool.Path("serving.crt"), "--tls-key-file", pool.Path("serving.key"))
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(pool.Config.CAData)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, awaitOutput(t, secure, `admin: (https\S+)\n`), nil)
	labtest.Must(t, err)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}).RoundTrip(request)
	labtest.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	if cookie := response.Cookies()[0]; !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v", cookie)
	}

	// With no kubeconfig it exits before it serves anything.
	if awaitOutput(t, launch(t, nil, "--listen=:0"), "(plain HTTP beyond loopback)"); strings.Contains(secure.Output(), "plain HTTP") {
		t.Error("it warned although it serves TLS")
	}
}

func TestTerminationClosesSocketsAndExitsCleanly(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig)
	live := s.as(viewer).socket("/api/v1/live")
	s.Signal(syscall.SIGTERM)
	if _, code := readToEnd[api.Changed](live); code != websocket.CloseGoingAway || s.ExitCode() != 0 {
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
	demo := launch(t, environment, "demo", "--listen=127.0.0.1:0")
	address, token, _ := strings.Cut(awaitOutput(t, demo, `Sign in as admin: (\S+)\n`), "/login?token=")
	kubeconfig := awaitOutput(t, demo, `KUBECONFIG=(\S+)`)
	awaitReady(t, address)
	ana := client{t: t, base: address}.with("Authorization", "Bearer "+token)

	totals := decoded[api.Cluster](ana.get("/api/v1/cluster"))
	if totals.Nodes != 12 || totals.Ready != 11 || totals.Resources["nvidia.com/gpu"].Requests != 3 {
		t.Errorf("the demo has %+v", totals)
	}
	ana.get("/nodes/worker-09").is(http.StatusOK).says("#dead-node", "Last heartbeat", "data/queue-0", "data-queue-data")
	ana.get("/workloads?namespace=ml").says("#workloads", "Job/train-ranker")
	ana.get("/timeline").says("#entries", "18 pods", "kured", "That happened 12 times")
	ana.get("/nodes/spot-7f2c").says("#node-timeline", "SpotInterrupted")
	ana.awaitText("/hosts", "#hosts", "storage-01")
	tenant := client{t: t}.withCookies()
	next := tenant.get(awaitOutput(t, demo, `sign in as a tenant.*: (\S+)\n`)).is(http.StatusSeeOther).header.Get("Location")
	tenant.get(address+next).says("#workloads", "shop Deployment/checkout")
	tenant.get(address+"/nodes/worker-09").says("#dead-node", "1 volume of other tenants")
	if output, err := labtest.KubectlCommand(t, kubeconfig, "get", "pdb", "-n", "data").CombinedOutput(); err != nil || !strings.Contains(string(output), "postgres") {
		t.Errorf("kubectl says %s: %v", output, err)
	}

	night, err := url.Parse(awaitOutput(t, demo, `get patched: (\S+)\n`))
	labtest.Must(t, err)
	form := night.Query()
	form["deleteEmptyDirData"] = ana.get(night.RequestURI()).form("#maintenance-form", "deleteEmptyDirData")["deleteEmptyDirData"]
	board := ana.submit(night.Path, form).is(http.StatusSeeOther).header.Get("Location")
	for _, node := range []string{"worker-04", "worker-05", "worker-06"} {
		ana.awaitText(board, "#result-"+node, "As expected")
	}
	ana.awaitText(board, "#maintenance-state", "Succeeded")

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
	demo := launch(t, []string{"PATH=", "HOME=", "XDG_CACHE_HOME="}, "demo", "--listen=127.0.0.1:0")
	if code := demo.ExitCode(); code != 1 || !strings.Contains(demo.Output(), "create a cluster with kind") {
		t.Errorf("exit code %d, and:\n%s", code, demo.Output())
	}
}

func TestAPageShowsTheProgressOfTheFirstSyncAndThenGoesOn(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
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
	address := freeAddress(t)
	process := launch(t, nil, "--kubeconfig", labtest.Kubeconfig(t, slow), "--listen", address, "--tokens-file", writeFile(t, "tokens", tokens))
	awaitOutput(t, process, "(Nodeyard serves)")
	b := openBrowser(t)
	b.signIn("http://"+address+"/nodes/"+node, viewer)
	b.until(`/[1-9]\d* nodes and 0 pods so far/.test(document.querySelector('main').innerText)`)
	client{t: t, base: "http://" + address}.get("/readyz").is(http.StatusServiceUnavailable)
	close(release)
	b.sees("h1", node)
}

func TestTheEtcdPasswordComesFromItsFlagAndIsNeverPrinted(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	root := etcd.Client()
	_, added := root.UserAdd(t.Context(), "root", "right-secret")
	_, granted := root.UserGrantRole(t.Context(), "root", "root")
	_, enabled := root.AuthEnable(t.Context())
	labtest.Must(t, errors.Join(added, granted, enabled))
	store := []string{"--etcd-endpoints=" + etcd.Endpoint, "--etcd-username=root"}

	refused := launch(t, nil, append(store, "--etcd-password=wrong-secret", "--kubeconfig="+pool.Kubeconfig, "--listen=127.0.0.1:0")...)
	if code := refused.ExitCode(); code != 1 || !strings.Contains(refused.Output(), "authentication failed") {
		t.Errorf("exit code %d, and:\n%s", code, refused.Output())
	}
	s := serve(t, pool.Kubeconfig, append(store, "--etcd-password=right-secret")...)
	s.as(admin).post("/api/v1/nodes/"+node+"/cordon", "").is(http.StatusOK)
	s.as(admin).get("/api/v1/audit").is(http.StatusOK, node)
	if output := refused.Output() + s.Output(); strings.Contains(output, "-secret") {
		t.Errorf("a password is printed:\n%s", output)
	}
}
