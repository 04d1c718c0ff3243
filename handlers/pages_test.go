package handlers_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/sentforms"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// threeNodes has web on a and b. b is cordoned, and c is not Ready.
func threeNodes(t *testing.T) *site {
	c := clustertest.New("a", "b", "c")
	c.Run("web", "a", "b")
	c.SetNode("b", clustertest.Cordoned)
	c.SetNode("c", clustertest.Readiness(corev1.ConditionFalse))
	return newSite(t, c.Model)
}

func TestEachPageAnswersEachRole(t *testing.T) {
	s := threeNodes(t)
	forAll := []string{
		"/", "/?view=map", "/nodes/a", "/nodes/c", "/nodes/a/drain", "/plan?node=a&node=b", "/drains", "/maintenances", "/maintenances/new?node=a",
		"/hosts", "/capacity", "/capacity?lose=kubernetes.io/hostname=a", "/capacity/removable", "/readiness", "/workloads?q=web", "/timeline", "/search?q=a",
	}
	forAdmins := []string{"/embeds", "/new-host", "/hosts/import"}
	for _, role := range []access.Role{access.Viewer, access.Operator, access.Admin} {
		s.caller.Role = role
		for _, path := range forAll {
			s.get(path, http.StatusOK)
		}
		for _, path := range forAdmins {
			s.get(path, lo.Ternary(role == access.Admin, http.StatusOK, http.StatusForbidden))
		}
		s.get("/audit", lo.Ternary(role == access.Viewer, http.StatusForbidden, http.StatusOK))
		s.get("/nodes/gone", http.StatusNotFound)
	}
}

func TestThePageAndTheAPIListTheSameNodes(t *testing.T) {
	s := threeNodes(t)
	for filters, want := range map[string][]string{
		"":                                       {"a", "b", "c"},
		"sort=-name":                             {"c", "b", "a"},
		"status=cordoned":                        {"b"},
		"status=&status=+cordoned+":              {"b"},
		"podSelector=app=web":                    {"a", "b"},
		"labelSelector=kubernetes.io/hostname=c": {"c"},
		"q=nothing":                              {},
	} {
		var list api.List[api.Node]
		labtest.Must(t, json.NewDecoder(s.get("/api/v1/nodes?"+filters, http.StatusOK).Body).Decode(&list))
		listed := lo.Map(list.Items, func(node api.Node, _ int) string { return node.Name })
		shown := goquery.Map(s.parse(s.get("/?"+filters, http.StatusOK)).Find("input[name=node]"), func(_ int, tick *goquery.Selection) string {
			return tick.AttrOr("value", "")
		})
		if diff := cmp.Diff([][]string{want, want}, [][]string{listed, shown}); diff != "" {
			t.Errorf("%s:\n%s", filters, diff)
		}
	}
}

func TestABadFilterIsRefusedAtBothDoorsAndStaysText(t *testing.T) {
	s := threeNodes(t)
	hostile := url.QueryEscape("<img src=x>")
	for page, filter := range map[string]string{"": "sort", "capacity": "cpu", "readiness": "severity", "timeline": "since", "audit": "until", "hosts": "status"} {
		filters := "?" + filter + "=" + hostile
		s.get("/api/v1/"+lo.CoalesceOrEmpty(page, "nodes")+filters, http.StatusBadRequest)
		if shown := s.parse(s.get("/"+page+filters, http.StatusBadRequest)); shown.Find("img[src=x]").Length() > 0 {
			t.Errorf("/%s has made an element of its %s", page, filter)
		}
	}
}

func TestAScheduleThatIsChangedAfterGoingBackIsNotTakenForTheFirst(t *testing.T) {
	s := newSite(t, clustertest.New("a", "b").Model)
	const path = "/maintenances/new"
	key := s.parse(s.get(path+"?node=a", http.StatusOK)).Find("[name="+sentforms.KeyField+"]").AttrOr("value", "")
	startingIn := func(days int) url.Values {
		return url.Values{sentforms.KeyField: {key}, "node": {"a"}, "notBefore": {time.Now().AddDate(0, 0, days).Format("2006-01-02") + "T03:00"}}
	}
	first, second := startingIn(2), startingIn(3)
	board := s.submit(path, first, http.StatusSeeOther).Header().Get("Location")
	if again := s.submit(path, first, http.StatusSeeOther).Header().Get("Location"); again != board {
		t.Errorf("the same form leads to %s, and then to %s", board, again)
	}
	refusal := s.parse(s.submit(path, second, http.StatusConflict)).Find("main").Text()
	if id := strings.TrimPrefix(board, "/maintenances/"); !strings.Contains(refusal, id) {
		t.Errorf("the refusal doesn't name maintenance %s: %s", id, refusal)
	}
}
