//go:build linux

package e2e_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// doorCase is one operation, by one role, on one cluster. It is sent through the page and through the API.
// Fields, bodies and effects may have variables such as $node, which the scene fills in.
type doorCase struct {
	name    string
	cluster []func(*scene)
	// role is a token. If the request is carried out, the role below it must be refused first, with belowGets or else 403.
	role      string
	belowGets int
	// page is a route and the form's fields. api is a method, a route and the body.
	page [2]string
	api  [3]string
	// accepts has the caller accept what the first answer lists, and send the request again.
	accepts bool
	// refused is the status of the refusal, or 0 if the request is carried out.
	refused int
	// effect is what the scene then says of itself. A refusal must leave it as it was.
	effect string
}

// changesThroughOneDoor have no twin, each for a reason.
var changesThroughOneDoor = map[string]string{
	"POST /login":            "a script sends its token with each request",
	"POST /logout":           "likewise",
	"POST /api/v1/plans":     "it changes nothing",
	"POST /api/v1/backup":    "it changes nothing",
	"POST /api/v1/heartbeat": "only agents send it",
}

func TestEveryChangingRouteIsSentThroughBothDoors(t *testing.T) {
	known := sets.KeySet(changesThroughOneDoor)
	for _, c := range doorCases {
		known.Insert("POST "+c.page[0], c.api[0]+" /api/v1"+c.api[1])
	}
	routes := sets.New[string]()
	for _, route := range web.RouteTable() {
		if route.Method != http.MethodGet {
			routes.Insert(route.Method + " " + route.Path)
		}
	}
	if differing := known.SymmetricDifference(routes); len(differing) > 0 {
		t.Errorf("the route tables and doorCases differ in %q", sets.List(differing))
	}
}

func TestThePageAndTheAPIDecideAndActAlike(t *testing.T) {
	t.Parallel()
	// The lab is its own, since some cases add members of the control plane.
	l := labtest.Own(t, lab.Options{Name: "doors"})
	s := harness.Serve(t, l.Kubeconfig, recipes(t, "{name: note, steps: [{name: note, run: 'true'}]}")...)
	for _, c := range doorCases {
		t.Run(c.name, func(t *testing.T) {
			var audited [2][]string
			for i, door := range []func(*scene, doorCase, string) int{(*scene).sendForm, (*scene).sendJSON} {
				t.Run([]string{"page", "API"}[i], func(t *testing.T) { audited[i] = newScene(t, l, s).check(c, door) })
			}
			if !t.Failed() && !slices.Equal(audited[0], audited[1]) {
				t.Errorf("the page has audited %q, and the API %q", audited[0], audited[1])
			}
		})
	}
}

// check sends a case through one door, and returns the audit entries of what the caller has changed.
func (s *scene) check(c doorCase, send func(*scene, doorCase, string) int) []string {
	for _, setUp := range c.cluster {
		setUp(s)
	}
	s.awaitModel()
	before, begun := s.String(), time.Now()
	if weaker := map[string]string{harness.Admin: harness.Operator, harness.Operator: harness.Viewer}[c.role]; c.refused == 0 {
		if status := send(s, c, weaker); status != cmp.Or(c.belowGets, http.StatusForbidden) || s.String() != before {
			s.T.Fatalf("the role below gets %d, and %q has become %q", status, before, s)
		}
	}
	if status := send(s, c, c.role); status != c.refused {
		s.T.Fatalf("it is refused with %d, want %d: %s", status, c.refused, s.lastAnswer)
	}
	want := cmp.Or(s.fill(c.effect), before)
	if !labtest.Soon(func() bool { return s.String() == want }) {
		s.T.Fatalf("got  %s\nwant %s", s, want)
	}
	return s.changesSince(begun)
}

func refusalOf(a harness.Answer) int {
	if a.Status < http.StatusBadRequest {
		return 0
	}
	return a.Status
}

// sendForm accepts as a person does: by ticking each box that gives consent, and typing each name that is asked for.
func (s *scene) sendForm(c doorCase, token string) int {
	form, err := url.ParseQuery(s.fill(c.page[1]))
	labtest.Must(s.T, err)
	caller, address := s.server.As(token), s.fill(c.page[0])
	a := caller.Submit(address, form)
	// An import shows its preview first, as an answer that is no refusal.
	digest, previewed := a.Page().Find("#confirm-import").Attr("value")
	if previewed {
		form.Set("previewed", digest)
	}
	accepts := c.accepts && (previewed || a.Status == http.StatusUnprocessableEntity)
	if accepts {
		for _, input := range a.Page().Find("[data-consent]:not([name=disableEviction]), [name=despite]").EachIter() {
			form.Add(input.AttrOr("name", ""), input.AttrOr("value", s.node))
		}
	}
	if accepts || previewed {
		a = caller.Submit(address, form)
	}
	s.lastAnswer = a.Text("main")
	return refusalOf(a)
}

// sendJSON accepts as a script does: with what the refusal gives back.
func (s *scene) sendJSON(c doorCase, token string) int {
	caller, address, body := s.server.As(token), s.fill("/api/v1"+c.api[1]), s.fill(c.api[2])
	a := caller.Do(c.api[0], address, body)
	if c.accepts && a.Status == http.StatusUnprocessableEntity {
		switch problem := harness.Decoded[api.Problem](a); {
		case problem.Options != nil && len(problem.Findings) > 0:
			body = withMember(s.T, body, "options", problem.Options)
		case len(problem.Despite) > 0:
			body = withMember(s.T, body, "despite", problem.Despite)
		case len(problem.Pods) > 0:
			address += "?deletePods=true"
		}
		a = caller.Do(c.api[0], address, body)
	}
	s.lastAnswer = a.Body
	return refusalOf(a)
}

func withMember[T any](t testing.TB, object, name string, value T) string {
	members := map[string]json.RawMessage{}
	labtest.Must(t, json.Unmarshal([]byte(cmp.Or(object, "{}")), &members))
	var err error
	members[name], err = json.Marshal(value)
	labtest.Must(t, err)
	encoded, err := json.Marshal(members)
	labtest.Must(t, err)
	return string(encoded)
}
