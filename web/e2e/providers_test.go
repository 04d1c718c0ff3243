package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	providerPackage = "oidc-provider@9.16.1"
	proxyPackage    = "oauth2-proxy=7.15.1"
)

func startHelper(t *testing.T, address string, command *exec.Cmd) {
	t.Helper()
	process, err := lab.StartProcess(command, filepath.Join(t.TempDir(), "log"))
	labtest.Must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%s said:\n%s", command.Path, process.Output())
		}
	})
	awaitListening(t, address)
}

// startProvider runs a certified OpenID provider, and returns its issuer.
func startProvider(t *testing.T, redirect string, hasGroupsScope bool) string {
	packages, address := harness.InstallFromNPM(t, providerPackage, "oidc-provider/package.json"), harness.FreeAddress(t)
	command := exec.Command(harness.FindProgram(t, "node"), "testdata/provider.mjs", "http://"+address, redirect, fmt.Sprint(hasGroupsScope))
	command.Env = append(os.Environ(), "PACKAGES="+packages)
	startHelper(t, address, command)
	return "http://" + address
}

// signInThrough follows the redirects from an address, through the provider and back. The person has the claims, or with none refuses.
func signInThrough(t *testing.T, start, claims string) (browser harness.Client, last harness.Answer, scope string) {
	t.Helper()
	browser = harness.Client{T: t}.WithCookies()
	at, err := url.Parse(start)
	for labtest.Must(t, err); ; {
		if at.Query().Has("code_challenge") {
			scope = at.Query().Get("scope")
		}
		if strings.HasPrefix(at.Path, "/interaction/") {
			last = browser.Post(at.String(), claims)
		} else {
			last = browser.Get(at.String())
		}
		if last.Header.Get("Location") == "" {
			browser.Base = at.Scheme + "://" + at.Host
			return browser, last, scope
		}
		at, err = at.Parse(last.Header.Get("Location"))
		labtest.Must(t, err)
	}
}

func person(email string, groups ...string) string {
	list, _ := json.Marshal(groups) // Text always encodes.
	return fmt.Sprintf(`{"email":%q,"email_verified":true,"groups":%s}`, email, list)
}

func TestSignInAtACertifiedProvider(t *testing.T) {
	pool, _, node := twoTenants(t)
	pool.Grant(rbacv1.GroupKind, pool.Name, pool.Name, harness.ListPods)
	for hasGroupsScope, wantScope := range map[bool]string{true: "openid profile email groups", false: "openid profile email"} {
		address := harness.FreeAddress(t)
		issuer := startProvider(t, "http://"+address+"/login/oidc/callback", hasGroupsScope)
		s := harness.ServeAt(t, address, "", pool.Kubeconfig, "--authorization=kubernetes", "--oidc-issuer="+issuer, "--oidc-client-id=nodeyard", "--oidc-client-secret=client-secret", "--oidc-viewer-groups=staff")
		start := s.URL + "/login/oidc?next=/nodes/" + node
		signIn := func(claims string) harness.Answer {
			_, last, _ := signInThrough(t, start, claims)
			return last
		}

		_, page, scope := signInThrough(t, start, person("kim@example.com", "staff", pool.Name, "system:masters"))
		page.Is(http.StatusOK).Says(".who", "kim@example.com (viewer)").Says("#pods", "/own", "1 pod of other tenants")
		if scope != wantScope {
			t.Errorf("it asked for %q, want %q", scope, wantScope)
		}
		if !hasGroupsScope {
			s.Kill()
			s.Args = append(s.Args, "--oidc-scopes=openid,profile,email,groups")
			s.Start()
			if address := s.As("").Get("/login/oidc").Header.Get("Location"); !strings.Contains(address, "scope=openid+profile+email+groups") {
				t.Errorf("with the scopes given, it leads to %s", address)
			}
			continue
		}
		signIn("").Is(http.StatusUnauthorized).Says("[role=alert]", "access_denied: Not assigned to <this> application")
		harness.AwaitOutput(t, s.Process, "(access_denied: Not assigned)")
		signIn(`{"email":"ana@example.com","email_verified":"false","groups":["staff"]}`).Is(http.StatusForbidden, "has not verified")
		signIn(`{"email":"kim@example.com","_claim_names":{"groups":"src1"},"_claim_sources":{"src1":{"endpoint":"`+issuer+`/groups"}}}`).Is(http.StatusForbidden, "overage claim")
		signIn(`{"email":"kim@example.com"}`).Is(http.StatusForbidden, "--oidc-groups-claim")
		signIn(person("system:kube-scheduler", "staff")).Is(http.StatusForbidden).Says("[role=alert]", "Kubernetes' own")

		// As many as Entra ID sends, which is more than a cookie holds.
		many := []string{"staff", pool.Name}
		for i := range 200 {
			many = append(many, fmt.Sprintf("%036d", i))
		}
		browser, _, _ := signInThrough(t, start, person("lee@example.com", many...))
		s.Kill()
		s.Start()
		browser.Get("/nodes/"+node).Is(http.StatusOK).Says("#pods", "/own")
	}
}

func TestSignInThroughOAuth2Proxy(t *testing.T) {
	pool, _, node := twoTenants(t)
	pool.Grant(rbacv1.GroupKind, pool.Name, pool.Name, harness.ListPods)
	installed, err := lab.Cached(t.Context(), proxyPackage, []string{"bin/oauth2-proxy"}, func(folder string) error {
		return lab.InstallFromConda(t.Context(), folder, os.Stderr, proxyPackage)
	})
	if err != nil {
		labtest.Missing(t, err)
	}
	front := harness.FreeAddress(t)
	byProxy := []string{"--authorization=kubernetes", "--proxy-user-header=X-Forwarded-Email", "--proxy-groups-header=X-Forwarded-Groups", "--oidc-operator-groups=on-call", "--oidc-viewer-groups=staff"}
	s := harness.Serve(t, pool.Kubeconfig, append(byProxy, "--trusted-proxies=127.0.0.1/32", "--public-url=http://"+front)...)
	startHelper(t, front, exec.Command(filepath.Join(installed, "bin", "oauth2-proxy"),
		"--http-address="+front, "--upstream="+s.URL, "--provider=oidc", "--oidc-issuer-url="+startProvider(t, "http://"+front+"/oauth2/callback", true),
		"--client-id=nodeyard", "--client-secret=client-secret", "--redirect-url=http://"+front+"/oauth2/callback", "--scope=openid email groups", "--code-challenge-method=S256",
		"--cookie-secret="+strings.Repeat("s", 32), "--cookie-secure=false", "--email-domain=*", "--skip-provider-button", "--pass-authorization-header", "--skip-auth-route=^/(embed|static)/",
	))
	start := "http://" + front + "/nodes/" + node

	kim, page, _ := signInThrough(t, start, person("kim@example.com", "on-call", pool.Name, "system:masters"))
	page.Is(http.StatusOK).Says(".who", "kim@example.com (operator)").Says("#pods", "/own", "1 pod of other tenants")
	if strings.Contains(page.Text(".who"), "Sign out") {
		t.Error("the page offers to end a session that is the proxy's")
	}
	kim.Socket("/api/v1/live")
	kim.With("X-Forwarded-Email", "ana").Get("/").Says(".who", "kim@example.com")
	kim.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "rbac-denied", "kim@example.com")
	_, page, _ = signInThrough(t, start, person("lee@example.com", "other"))
	page.Is(http.StatusForbidden, "in no group")
	s.As(harness.Viewer).Get("/").Says(".who", "vera")

	elsewhere := harness.Serve(t, pool.Kubeconfig, append(byProxy, "--trusted-proxies=192.0.2.1/32")...)
	elsewhere.As("").With("X-Forwarded-Email", "kim@example.com").With("X-Forwarded-Groups", "on-call").With("X-Forwarded-For", "192.0.2.1").Get("/").Is(http.StatusUnauthorized)
}
