package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// doubleClick sends a form twice at once.
func doubleClick(c harness.Client, path string, form url.Values) (answers [2]harness.Answer) {
	var clicks sync.WaitGroup
	for i := range answers {
		clicks.Go(func() { answers[i] = c.Submit(path, form) })
	}
	clicks.Wait()
	return answers
}

// leadsToOnePage checks that both clicks are sent on to the same page, and returns it.
func leadsToOnePage(c harness.Client, path string, form url.Values) string {
	c.T.Helper()
	answers := doubleClick(c, path, form)
	first, second := answers[0].Is(http.StatusSeeOther).Header.Get("Location"), answers[1].Is(http.StatusSeeOther).Header.Get("Location")
	if first != second {
		c.T.Fatalf("a double click on %s leads to %s and to %s", path, first, second)
	}
	return first
}

func TestADoubleClickMakesOneLink(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	for _, total := range []string{`"total":1`, `"total":2`} {
		form := ana.Get("/embeds").Form("#embed-form")
		form.Set("view", "nodes")
		leadsToOnePage(ana, "/embeds", form)
		ana.Get("/api/v1/embeds").Is(http.StatusOK, total)
	}
}

func TestReloadingTheAgentTokensPageKeepsTheToken(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	ana := s.As(harness.Admin)
	ana.AddHost("nas", "")
	beat := func(token string) harness.Answer { return s.As(token).Post("/api/v1/heartbeat", `{}`) }

	form := ana.Get("/hosts/nas").Form("#issue-token")
	answers := doubleClick(ana, "/hosts/nas/token", form)
	token := answers[0].Is(http.StatusOK).Text("#token")
	answers[1].Says("#token", token)
	ana.Submit("/hosts/nas/token", form).Says("#token", token)
	beat(token).Is(http.StatusNoContent)

	ana.Submit("/hosts/nas/revoke-token", nil).Is(http.StatusSeeOther)
	ana.Submit("/hosts/nas/token", form).Is(http.StatusConflict, "replaced or revoked")
	next := ana.Submit("/hosts/nas/token", ana.Get("/hosts/nas").Form("#issue-token")).Is(http.StatusOK).Text("#token")
	ana.Submit("/hosts/nas/token", form).Is(http.StatusConflict)
	beat(token).Is(http.StatusUnauthorized)
	beat(next).Is(http.StatusNoContent)
}

func TestADoubleClickOnBringUpLeadsToTheHost(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	ana.AddHost(node, "")
	ana.Post("/api/v1/hosts/"+node+"/down", "").Is(http.StatusAccepted)
	ana.AwaitMove(node, hosts.TransitionSucceeded, "is deleted")

	form := ana.Get("/hosts/" + node).Form("#bring-up")
	leadsToOnePage(ana, "/hosts/"+node+"/up", form)
	ana.AwaitMove(node, hosts.TransitionSucceeded, "has its labels and taints back")
	ana.Submit("/hosts/"+node+"/up", form).Is(http.StatusSeeOther)
}

func TestADoubleClickOrBackLeadsToTheWorkUnderWay(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	inMaintenance, goingDown, empty := pool.Node(), pool.Node(), pool.Node()
	pool.Node()
	for i, name := range []string{node, inMaintenance, goingDown} {
		pool.Run(pool.App(fmt.Sprint("slow", i)).Annotated(lab.StopAfter, "1h").With(lab.BoundTo(name)).Pod())
	}
	s := harness.Serve(t, pool.Kubeconfig)
	ana := s.As(harness.Admin)
	ana.AddHost(goingDown, "")

	for _, address := range []string{"/nodes/" + node + "/drain", "/maintenances/new?node=" + inMaintenance, "/hosts/" + goingDown + "/down"} {
		path, _, _ := strings.Cut(address, "?")
		work := leadsToOnePage(ana, path, ana.Get(address).Form("[data-previews]", "force"))
		back := ana.Get(address).Is(http.StatusOK).Says("#preview-note", "Already under way")
		if link := back.Page().Find("[id^=running] a").AttrOr("href", ""); link != work || strings.Contains(back.Body, "Nothing has changed") {
			t.Errorf("going back to %s leads to %q and not %s, or says that nothing has changed", address, link, work)
		}
	}
	ana.Get("/api/v1/maintenances").Is(http.StatusOK, `"total":1`)
	ana.Post("/api/v1/drains", `{"node":"`+node+`"}`).IsProblem(http.StatusConflict, "drain-running")
	s.As(harness.Operator).Submit("/nodes/"+node+"/drain", nil).Is(http.StatusConflict).Says("#running", "ana is already draining")

	// An empty node's drain can be over before the second click.
	path := "/nodes/" + empty + "/drain"
	form := ana.Get(path).Form("#drain-form")
	first := ana.Submit(path, form).Is(http.StatusSeeOther).Header.Get("Location")
	ana.AwaitEnd(strings.TrimPrefix(first, "/drains/"), drain.Succeeded)
	if second := ana.Submit(path, form).Header.Get("Location"); second != first {
		t.Errorf("the clicks lead to %s and %s", first, second)
	}
	if anew := ana.Submit(path, ana.Get(path).Says("#preview-note", "only a preview").Form("#drain-form")).Is(http.StatusSeeOther); anew.Header.Get("Location") == first {
		t.Error("a new form starts no new drain")
	}
}

func TestBackAfterAPostedPreviewShowsTheForm(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Node()
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/nodes/"+node+"/drain", harness.Admin)
	b.Until("window.beforePreview = true")
	b.Click("#drain-buttons [formnovalidate]")
	b.Until("!window.beforePreview && document.readyState === 'complete'")
	b.Click("#start-drain")
	b.Until("location.pathname.startsWith('/drains/') && document.readyState === 'complete'")
	b.Until("setTimeout(() => history.back())")
	b.Sees("#drain-form", "Confirm")
}
