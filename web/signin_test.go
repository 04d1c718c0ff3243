package web_test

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
)

func closesAsUnwelcome(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	if _, code := readToEnd[api.Changed](conn); code != websocket.ClosePolicyViolation {
		t.Errorf("the socket closed with %d", code)
	}
}

func TestASessionSpansReplicasAndRestartsAndEndsEverywhere(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	first, second := replicas(t, pool.Kubeconfig)
	here := first.signedIn(operator)
	there := here
	there.base = second.URL
	address, _ := url.Parse(first.URL)
	stolen := second.as("").with("Cookie", here.jar.Cookies(address)[0].String())

	first.Kill()
	first.start()
	here.get("/").is(http.StatusOK).says(".who", "omar")
	stolen.get("/").is(http.StatusOK)
	live := there.socket("/api/v1/live")
	here.submit("/logout", nil).is(http.StatusSeeOther)
	closesAsUnwelcome(t, live)
	stolen.get("/").is(http.StatusUnauthorized, "Sign in")
}

func TestASessionExpiresAndTakesItsSocket(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--session-lifetime=8s")
	cookie, _, _ := strings.Cut(s.as("").submit("/login", url.Values{"token": {viewer}}).header.Get("Set-Cookie"), ";")
	vera := s.as("").with("Cookie", cookie)

	closesAsUnwelcome(t, vera.socket("/api/v1/live"))
	vera.get("/").is(http.StatusUnauthorized)
}

func TestTheTokensFileIsReloadedAndABrokenOneChangesNothing(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig)
	vera, omar := s.signedIn(viewer), s.signedIn(operator)
	live := omar.socket("/api/v1/live")

	labtest.Must(t, os.WriteFile(s.TokensFile+".new", []byte("half a line"), 0o600))
	labtest.Must(t, os.Rename(s.TokensFile+".new", s.TokensFile))
	awaitOutput(t, s.Process, "(earlier tokens stay in force)")
	s.as(admin).get("/").says("#tokens-file", "not in force", "line 1")
	if banner := omar.get("/").is(http.StatusOK).text("#tokens-file"); banner != "" {
		t.Errorf("an operator is told %q", banner)
	}

	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(viewer+",vera,admin\n"), 0o600))
	closesAsUnwelcome(t, live)
	labtest.Eventually(t, "the promotion is in force", func() bool { return vera.get("/audit").status == http.StatusOK })
	omar.get("/").is(http.StatusUnauthorized)
	labtest.Eventually(t, "the banner is gone", func() bool { return vera.get("/").text("#tokens-file") == "" })
}

func TestARemovedTokenShutsNobodyOutAndItsSessionsStayEnded(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	first, second := replicas(t, pool.Kubeconfig)
	vera, omar := first.signedIn(viewer), first.signedIn(operator)
	omarThere := omar
	omarThere.base = second.URL

	labtest.Must(t, os.WriteFile(first.TokensFile, []byte(viewer+",vera,viewer\n"), 0o600))
	labtest.Eventually(t, "the other replica has heard of the removal", func() bool { return omarThere.get("/").status == http.StatusUnauthorized })
	for range 30 {
		first.as(operator).get("/api/v1/nodes")
	}
	first.as(viewer).get("/api/v1/nodes").is(http.StatusOK)

	labtest.Must(t, os.WriteFile(first.TokensFile, []byte(tokens), 0o600))
	first.as(operator).awaitText("/", ".who", "omar")
	omar.get("/").is(http.StatusUnauthorized)
	first.Kill()
	first.start()
	omar.get("/").is(http.StatusUnauthorized)
	vera.get("/").is(http.StatusOK)
	first.signedIn(operator).get("/").is(http.StatusOK)
}

func TestGuessingIsLimitedAndSignInLeadsNowhereElse(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--trusted-proxies=127.0.0.1/32")
	guesser := s.as("").with("X-Forwarded-For", "192.0.2.7")

	guesses := 0
	for ; guesser.submit("/login", url.Values{"token": {fmt.Sprint("guess", guesses)}}).status == http.StatusUnauthorized; guesses++ {
		if guesses > 30 {
			t.Fatal("guessing is not limited")
		}
	}
	if guesses < 10 {
		t.Errorf("it refused after %d guesses", guesses)
	}
	for next, want := range map[string]string{"/drains?node=a": "/drains?node=a", "//evil.example": "/", "https://evil.example": "/", `/\evil.example`: "/"} {
		if got := s.as("").submit("/login", url.Values{"token": {viewer}, "next": {next}}).is(http.StatusSeeOther).header.Get("Location"); got != want {
			t.Errorf("%s leads to %s", next, got)
		}
	}
}

func TestOpenIDConnectMapsGroupsToRoles(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	provider, err := mockoidc.Run()
	labtest.Must(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })
	s := serve(t, pool.Kubeconfig, "--authorization=roles", "--oidc-issuer", provider.Issuer(), "--oidc-client-id="+provider.ClientID, "--oidc-client-secret="+provider.ClientSecret,
		"--oidc-admin-groups=sre", "--oidc-operator-groups=on-call", "--oidc-viewer-groups=staff")
	toProvider := func(browser client, groups ...string) (callback string) {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "kim@example.com", EmailVerified: true, Groups: groups})
		address := browser.get("/login/oidc?next=/drains").is(http.StatusSeeOther).header.Get("Location")
		if !strings.Contains(address, "code_challenge_method=S256") {
			t.Errorf("%s lacks PKCE", address)
		}
		return strings.TrimPrefix(client{t: t}.get(address).is(http.StatusFound).header.Get("Location"), s.URL)
	}

	for role, groups := range map[string][]string{"admin": {"staff", "sre"}, "operator": {"on-call", "other"}, "viewer": {"staff"}} {
		browser := s.as("").withCookies()
		next := browser.get(toProvider(browser, groups...)).is(http.StatusSeeOther).header.Get("Location")
		browser.get(next).is(http.StatusOK).says("h1", "Drains").says(".who", "kim@example.com ("+role+")")
	}
	unmapped := s.as("").withCookies()
	unmapped.get(toProvider(unmapped, "other")).is(http.StatusForbidden, "in no group")
	unmapped.get("/").is(http.StatusUnauthorized, "single sign-on")
	s.as("").get(toProvider(s.as("").withCookies(), "sre")).is(http.StatusUnauthorized, "not started in this browser")
}

func TestAnOpenPageFollowsALoweredRoleAndASignOut(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s, b := serve(t, pool.Kubeconfig, "--anonymous=viewer"), openBrowser(t)
	b.signIn(s.URL+"/login?next=/", admin)
	b.sees("#connection", "live")
	b.click("#more summary")
	b.sees("nav", "Embeds")

	labtest.Must(t, os.WriteFile(s.TokensFile, []byte(admin+",ana,operator\n"), 0o600))
	b.sees(".who", "ana (operator)")
	b.until("!document.querySelector('nav').textContent.includes('Embeds')")

	// The request stands for another tab's. This page has no socket, so it asks when it is looked at again.
	b.visit(s.URL + "/edit?action=cordon&node=" + node)
	b.until("window.signOut ??= fetch('/logout', {method: 'POST'}).then(() => dispatchEvent(new Event('focus')))")
	b.sees("body", "Sign in to Nodeyard")
}
