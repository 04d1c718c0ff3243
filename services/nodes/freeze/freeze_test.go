package freeze

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

var now = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func inDays(days float64) time.Time { return now.Add(time.Duration(days * float64(day))) }

func ofShop(from, until float64) Freeze {
	return Freeze{ID: "shop", By: "vera", Reason: "The sale", Namespace: "shop", From: inDays(from), Until: inDays(until)}
}

var incident = Freeze{ID: "incident", By: "omar", Reason: "INC-7", From: now}

func TestAFreezeIsInForceByItsDates(t *testing.T) {
	for name, c := range map[string]struct {
		freeze Freeze
		want   Phase
	}{
		"before its start":                      {ofShop(1, 2), Scheduled},
		"at its start":                          {ofShop(0, 2), InForce},
		"at its end":                            {ofShop(-1, 0), Ended},
		"with no end":                           {Freeze{From: inDays(-400)}, InForce},
		"set by a replica whose clock is ahead": {Freeze{From: now.Add(time.Second), Announced: InForce}, InForce},
		"lifted by such a replica":              {incident.liftedAt(now.Add(time.Second)), Ended},
		"called off":                            {ofShop(1, 2).liftedAt(now), Ended},
	} {
		if got := c.freeze.PhaseAt(now); got != c.want {
			t.Errorf("%s it is %s, want %s", name, got, c.want)
		}
	}
}

func TestANamespaceIsFrozenForAtMostSevenDaysInFourteen(t *testing.T) {
	const tooLong = "at most 7 days in 14"
	ofOthers := ofShop(0, 7)
	ofOthers.Namespace = "bank"
	for name, c := range map[string]struct {
		stored      Set
		from, until float64
		want        string
	}{
		"a whole week":                     {nil, 0, 7, ""},
		"a little more":                    {nil, 0, 7.01, tooLong},
		"a week again, at once":            {Set{ofShop(-7, 0)}, 0, 1, tooLong},
		"a week again, after a week":       {Set{ofShop(-14, -7)}, 0, 7, ""},
		"a week again, a day too soon":     {Set{ofShop(-13, -6)}, 0, 7, tooLong},
		"the rest of the allowance":        {Set{ofShop(-5, -1)}, 0, 3, ""},
		"before one that is scheduled":     {Set{ofShop(6, 12)}, 0, 2, tooLong},
		"over one that is in force":        {Set{ofShop(-1, 4)}, 0, 6, ""},
		"after one that was lifted early":  {Set{ofShop(-1, 6).liftedAt(now)}, 1, 7, ""},
		"after one that was called off":    {Set{ofShop(1, 8).liftedAt(now)}, 0, 7, ""},
		"beside another namespace's":       {Set{ofOthers}, 7, 14, ""},
		"with a start that has passed":     {nil, -30, 7, ""},
		"after very many short ones":       {slices.Repeat(Set{ofShop(-1, -0.99)}, maxRecords), 0, 1, "which is the most"},
		"with an end before its beginning": {nil, 2, 1, "until must be in the future"},
	} {
		request := Request{Reason: "The sale", Namespace: "shop", From: inDays(c.from).Format(time.RFC3339), Until: inDays(c.until).Format(time.RFC3339)}
		if _, err := request.resolve(c.stored, now); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s gives %v, want %q", name, err, c.want)
		}
	}
}

func TestABadFreezeIsRefusedByName(t *testing.T) {
	for request, want := range map[Request]string{
		{Reason: " "}:                                "needs a reason",
		{Reason: "x", Until: "Friday"}:               `until must be a time in RFC 3339, such as 2027-01-04T22:00:00+01:00, not "Friday"`,
		{Reason: "x", From: "2027-01-05"}:            "from must be a time",
		{Reason: "x", Until: "2020-01-01T00:00:00Z"}: "until must be in the future",
		{Reason: "x", Until: "0001-01-01T00:00:00Z"}: "until must be in the future",
		{Reason: "x", From: "2030-01-01T00:00:00Z"}:  "at most a year ahead",
		{Reason: "x", Namespace: "shop"}:             "needs an end",
		{Reason: "x", Namespace: "shop,bank"}:        "the name of one namespace",
	} {
		if _, err := request.resolve(nil, now); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gives %v, want %s", request, err, want)
		}
	}
}

func TestNoNumberOfScheduledFreezesKeepsOutThatOfAnIncident(t *testing.T) {
	scheduled := slices.Repeat(Set{{From: inDays(1)}}, maxRecords)
	if _, err := (Request{Reason: "x", From: inDays(2).Format(time.RFC3339)}).resolve(scheduled, now); err == nil {
		t.Error("one more can be scheduled")
	}
	if _, err := (Request{Reason: "x"}).resolve(scheduled, now); err != nil {
		t.Error(err)
	}
}

func TestANamespacesFreezeCoversOnlyPodsThatADrainWouldRemove(t *testing.T) {
	c := clustertest.New("replica", "daemon", "static", "finished", "empty")
	c.Run("web", "replica")
	c.RunDaemon("logs", "daemon")
	c.RunStatic("etcd", "static")
	c.SetPod("batch-0", clustertest.On("finished"), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	ofOthers := Freeze{ID: "bank", Namespace: "bank"}
	policy, _ := rules.Options{}.Check()
	for _, node := range c.Nodes() {
		want := "[incident]"
		if node.Name == "replica" {
			want = "[incident shop]"
		}
		if got := fmt.Sprint(Set{incident, ofShop(0, 1), ofOthers}.Over(c.Model, policy, node.Pods...).IDs()); got != want {
			t.Errorf("%s is under %s, want %s", node.Name, got, want)
		}
	}
}

func TestOnlyAnAdminWhoSaysSoGoesAheadDespiteAFreeze(t *testing.T) {
	var all Override
	if err := json.Unmarshal([]byte("true"), &all); err != nil {
		t.Fatal(err)
	}
	admin, operator := access.Caller{SignedIn: true, Role: access.Admin}, access.Caller{SignedIn: true, Role: access.Operator}
	tenant := admin
	tenant.Scope.Namespaces = access.OnlyNamespaces("bank")
	both, sale := Set{ofShop(0, 1), incident}, Set{ofShop(0, 1)}
	for name, c := range map[string]struct {
		freezes Set
		caller  access.Caller
		asked   Override
		want    string
	}{
		"with none, no override is stored":  {nil, operator, all, "[] <nil>"},
		"an admin who doesn't say so":       {both, admin, nil, `omar has frozen the cluster. The reason: "INC-7". Nothing was changed. An admin can`},
		"an operator who says so":           {both, operator, all, "Only an admin"},
		"an admin who says so":              {both, admin, all, "[shop incident] <nil>"},
		"an admin who has seen only one":    {both, admin, Override{"incident"}, "Namespace shop is frozen until"},
		"an admin who may not see the pods": {sale, tenant, all, "[] A namespace is frozen until Tue 2027-01-05 12:00 UTC. Nothing was changed. Only an admin"},
	} {
		stored, err := c.freezes.Admit(access.Policy{}, c.caller, c.asked)
		if got := fmt.Sprint(stored, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
	stored, _ := sale.Admit(access.Policy{}, admin, all)
	if left := both.Despite(stored); len(left) != 1 || left[0] != incident {
		t.Errorf("an override covers a freeze that is set later, and leaves %v", left)
	}
}
