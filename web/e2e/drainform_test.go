package e2e_test

import (
	"net/http"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheDrainFormReadsUnitsAndShowsAnErrorBesideItsFieldWhileTyping(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	ana, path := s.As(harness.Admin), "/nodes/"+node+"/drain"
	ana.Get(path+"?timeoutSeconds=5m&maxParallel=two&podSelector=a+b").Is(http.StatusBadRequest).
		Says("#maxParallel-problem", `not "two"`).Says("#podSelector-problem", "podSelector").Says("#bad-options", "leaves out 2 options")
	ana.Get("/maintenances/new?node="+node+"&soakSeconds=soon").Is(http.StatusBadRequest).Says("#soakSeconds-problem", `not "soon"`)

	b.SignIn(s.URL+path, harness.Admin)
	b.Click("#drain-form summary")
	b.Fill("[name=timeoutSeconds]", "5x")
	b.Sees("#timeoutSeconds-problem", `not "5x"`)
	b.Fill("[name=timeoutSeconds]", "\bm")
	b.Until("!document.querySelector('#timeoutSeconds-problem, #bad-options') && document.activeElement.value === '5m'")
	b.Click("#start-drain")
	b.Until("location.pathname.startsWith('/drains/')")
	ana.AwaitText("/audit", "#audit", "Drain timeout: 300 s")
}
