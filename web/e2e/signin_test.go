package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func closesAsUnwelcome(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	if _, code := harness.ReadToEnd[api.Changed](conn); code != websocket.ClosePolicyViolation {
		t.Errorf("the socket closed with %d", code)
	}
}

func TestASessionSpansReplicasAndRestartsAndEndsEverywhere(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	first, second := harness.Replicas(t, pool.Kubeconfig)
	here := first.SignedIn(harness.Operator)
	there := here
	there.Base = second.URL
	address, _ := url.Parse(first.URL)
	stolen := second.As("").With("Cookie", here.Jar.Cookies(address)[0].String())

	first.Kill()
	first.Start()
	here.Get("/").Is(http.StatusOK).Says(".who", "omar")
	stolen.Get("/").Is(http.StatusOK)
	live := there.Socket("/api/v1/live")
	here.Submit("/logout", nil).Is(http.StatusSeeOther)
	closesAsUnwelcome(t, live)
	stolen.Get("/").Is(http.StatusUnauthorized, "Sign in")
}

func TestASessionExpiresAndTakesItsSocket(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--session-lifetime=8s")
	cookie, _, _ := strings.Cut(s.As("").Submit("/login", url.Values{"token": {harness.Viewer}}).Header.Get("Set-Cookie"), ";")
	vera := s.As("").With("Cookie", cookie)

	closesAsUnwelcome(t, vera.Socket("/api/v1/live"))
	vera.Get("/").Is(http.StatusUnauthorized)
}

func TestTheTokensFileIsReloadedAndABrokenOneChangesNothing(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	vera, omar := s.SignedIn(harness.Viewer), s.SignedIn(harness.Operator)
	live := omar.Socket("/api/v1/live")

	labtest.Must(t, os.WriteFile(s.TokensFile+".new", []byte("half a line"), 0o600))
	labtest.Must(t, os.Rename(s.TokensFile+".new", s.TokensFile))
	harness.AwaitOutput(t, s.Process, "(earlier tokens stay in force)")
	s.As(harness.Admin).Get("/").Says("#tokens-file", "not in force", "line 1")
	if banner := omar.Get("/").Is(http.StatusOK).Text("#tokens-file"); banner != "" {
		t.Errorf("an operator is told %q", banner)
	}

	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(harness.Viewer+",vera,admin\n"), 0o600))
	closesAsUnwelcome(t, live)
	labtest.Eventually(t, "the promotion is in force", func() bool { return vera.Get("/audit").Status == http.StatusOK })
	omar.Get("/").Is(http.StatusUnauthorized)
	labtest.Eventually(t, "the banner is gone", func() bool { return vera.Get("/").Text("#tokens-file") == "" })
}

func TestARemovedTokenShutsNobodyOutAndItsSessionsStayEnded(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	first, second := harness.Replicas(t, pool.Kubeconfig)
	vera, omar := first.SignedIn(harness.Viewer), first.SignedIn(harness.Operator)
	omarThere := omar
	omarThere.Base = second.URL

	labtest.Must(t, os.WriteFile(first.TokensFile, []byte(harness.Viewer+",vera,viewer\n"), 0o600))
	labtest.Eventually(t, "the other replica has heard of the removal", func() bool { return omarThere.Get("/").Status == http.StatusUnauthorized })
	for range 30 {
		first.As(harness.Operator).Get("/api/v1/nodes")
	}
	first.As(harness.Viewer).Get("/api/v1/nodes").Is(http.StatusOK)

	labtest.Must(t, os.WriteFile(first.TokensFile, []byte(harness.Tokens), 0o600))
	first.As(harness.Operator).AwaitText("/", ".who", "omar")
	omar.Get("/").Is(http.StatusUnauthorized)
	first.Kill()
	first.Start()
	omar.Get("/").Is(http.StatusUnauthorized)
	vera.Get("/").Is(http.StatusOK)
	first.SignedIn(harness.Operator).Get("/").Is(http.StatusOK)
}

func TestGuessingIsLimitedAndSignInLeadsNowhereElse(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--trusted-proxies=127.0.0.1/32")
	guesser := s.As("").With("X-Forwarded-For", "192.0.2.7")

	guesses := 0
	for ; guesser.Submit("/login", url.Values{"token": {fmt.Sprint("guess", guesses)}}).Status == http.StatusUnauthorized; guesses++ {
		if guesses > 30 {
			t.Fatal("guessing is not limited")
		}
	}
	if guesses < 10 {
		t.Errorf("it refused after %d guesses", guesses)
	}
	for next, want := range map[string]string{"/drains?node=a": "/drains?node=a", "//evil.example": "/", "https://evil.example": "/", `/\evil.example`: "/"} {
		if got := s.As("").Submit("/login", url.Values{"token": {harness.Viewer}, "next": {next}}).Is(http.StatusSeeOther).Header.Get("Location"); got != want {
			t.Errorf("%s leads to %s", next, got)
		}
	}
}

func TestOpenIDConnectMapsGroupsToRoles(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	provider, err := mockoidc.Run()
	labtest.Must(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })
	s := harness.Serve(t, pool.Kubeconfig, "--authorization=roles", "--oidc-issuer", provider.Issuer(), "--oidc-client-id="+provider.ClientID, "--oidc-client-secret="+provider.ClientSecret,
		"--oidc-admin-groups=sre", "--oidc-operator-groups=on-call", "--oidc-viewer-groups=staff")
	toProvider := func(browser harness.Client, groups ...string) (callback string) {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "kim@example.com", EmailVerified: true, Groups: groups})
		address := browser.Get("/login/oidc?next=/drains").Is(http.StatusSeeOther).Header.Get("Location")
		if !strings.Contains(address, "code_challenge_method=S256") {
			t.Errorf("%s lacks PKCE", address)
		}
		return strings.TrimPrefix(harness.Client{T: t}.Get(address).Is(http.StatusFound).Header.Get("Location"), s.URL)
	}

	for role, groups := range map[string][]string{"admin": {"staff", "sre"}, "operator": {"on-call", "other"}, "viewer": {"staff"}} {
		browser := s.As("").WithCookies()
		next := browser.Get(toProvider(browser, groups...)).Is(http.StatusSeeOther).Header.Get("Location")
		browser.Get(next).Is(http.StatusOK).Says("h1", "Drains").Says(".who", "kim@example.com ("+role+")")
	}
	unmapped := s.As("").WithCookies()
	unmapped.Get(toProvider(unmapped, "other")).Is(http.StatusForbidden, "in no group")
	unmapped.Get("/").Is(http.StatusUnauthorized, "single sign-on")
	s.As("").Get(toProvider(s.As("").WithCookies(), "sre")).Is(http.StatusUnauthorized, "not started in this browser")
}

func TestAnOpenPageFollowsALoweredRoleAndASignOut(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s, b := harness.Serve(t, pool.Kubeconfig, "--anonymous=viewer"), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/login?next=/", harness.Admin)
	b.Sees("#connection", "live")
	b.Click("#more summary")
	b.Sees("nav", "Embeds")

	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(harness.Admin+",ana,operator\n"), 0o600))
	b.Sees(".who", "ana (operator)")
	b.Until("!document.querySelector('nav').textContent.includes('Embeds')")

	// The request stands for another tab's. This page has no socket, so it asks when it is looked at again.
	b.Visit(s.URL + "/edit?action=cordon&node=" + node)
	b.Until("window.signOut ??= fetch('/logout', {method: 'POST'}).then(() => dispatchEvent(new Event('focus')))")
	b.Sees("body", "Sign in to Nodeyard")
}
