package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestTheHomePageSaysWhatNeedsAPersonAndLeadsThere(t *testing.T) {
	t.Parallel()
	l := labtest.Own(t, lab.Options{APIServerOnly: true})
	for _, name := range []string{"a", "b", "c"} {
		labtest.Must(t, l.AddNode(t.Context(), lab.Machine{Name: name}.Node()))
	}
	s := harness.Serve(t, l.Kubeconfig, "--node-link=Grafana=https://grafana.example.com/d/node?var-node={node}")
	ana := s.As(harness.Admin)
	if text := ana.Get("/").Text("#attention, #waiting-runs"); text != "" {
		t.Errorf("with nothing amiss it says %q", text)
	}

	node, err := l.Client.CoreV1().Nodes().Get(t.Context(), "b", metav1.GetOptions{})
	labtest.Must(t, err)
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue, Message: "task blocked for 300 seconds"})
	_, err = l.Client.CoreV1().Nodes().UpdateStatus(t.Context(), node, metav1.UpdateOptions{})
	labtest.Must(t, err)

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL+"/", harness.Admin)
	b.Sees("#attention", "KernelDeadlock")
	b.Click("#attention a")
	b.Sees("#problems", "task blocked for 300 seconds")
	b.Until(`document.querySelector('.tool-link').href === 'https://grafana.example.com/d/node?var-node=b' && !document.querySelector('#node-heading .good')`)
	b.Click("#reboot")
	b.Sees("#nights", "1 node from")
	b.Click("#start-maintenance")
	b.Sees("h1", "Reboot b: KernelDeadlock")
	b.Until(`document.querySelector('#turn-b .stages li .good') && document.querySelector('#turn-b .stages li:nth-child(2) .busy')`)
	b.Click("#pause")
	b.Fill(":popover-open [name=reason]", "lunch\r")
	b.Sees("#maintenance-state", "Paused")

	ana.Get("/").Says("#attention", "Paused", "Reboot b: KernelDeadlock", "lunch")
	ana.Get("/capacity").Says("#waiting-runs", "needs a person")

	b.Click("#resume")
	b.Click("#confirm-b button")
	b.Sees("#turn-b", "It now reports: KernelDeadlock.")
}

func TestTimesAreInTheReadersZoneAndFieldsTakeThem(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	s.As(harness.Operator).Post("/api/v1/nodes/"+node+"/cordon", `{"reason":"new disk"}`).Is(http.StatusOK)
	at := harness.Decoded[api.List[api.AuditEntry]](s.As(harness.Admin).Get("/api/v1/audit?q=new+disk")).Items[0].Time
	inKolkata := at.In(time.FixedZone("", 330*60)).Format(time.DateTime)

	b := harness.OpenBrowser(t, chromedp.Env("TZ=Asia/Kolkata"))
	b.SignIn(s.URL+"/audit?q=new+disk", harness.Admin)
	b.Until(fmt.Sprintf(`(time => time.textContent === %q && time.title === %q)(document.querySelector('#audit time'))`, inKolkata+" UTC+5:30", phrase.FormatSecond(at)))
	b.Fill("[name=since]", inKolkata)
	b.Fill("[name=until]", inKolkata+" UTC+5:30\r")
	b.Until(`location.search.includes('until=')`)
	b.Sees("#audit", "new disk")
	for _, period := range []url.Values{{"since": {"2d"}}, {"since": {at.Format(time.DateOnly)}, "until": {at.Format(time.DateOnly)}}} {
		s.As(harness.Admin).Get("/audit?"+period.Encode()).Says("#audit", "new disk")
	}

	// A patch night is the nodes, the work, the two ends of the window and its day.
	b.Visit(s.URL + "/maintenances/new?node=" + node)
	b.Until(`/Kolkata|Calcutta/.test(document.querySelector('[name=timeZone]').value)`)
	harness.Evaluate[bool](b, `(form => (form.windowStart.value = '22:00', form.windowEnd.value = '23:30', true))(document.querySelector('#maintenance-form'))`)
	b.Click("[name=day][value=" + weekdayIn(3) + "]")
	b.Until(`(text => text.includes('22:00 UTC+5:30') && text.includes('23:30 UTC+5:30'))(document.querySelector('#nights figcaption').textContent)`)
	b.Sees("#nights .axis", "22:45")
}

func TestEveryAnswerLeadsOn(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	tainted := pool.Node()
	pool.Kubectl("taint", "node", tainted, "dedicated=gpu:NoSchedule")
	pool.Make(pool.App("idle").Deployment(0))
	s := harness.Serve(t, pool.Kubeconfig, "--workload-link=Logs=https://logs.example.com/{namespace}/{kind}/{name}")
	ana := s.As(harness.Admin)

	next := ana.Get("/plan?node="+node+"&node="+tainted).Page().Find("#drain-planned").AttrOr("href", "")
	ana.Get(next).Is(http.StatusOK).Says("#maintenance-form", node, tainted)

	room := "/capacity?cpu=1&on=pool%3D" + pool.Name
	ana.Get(room).Says("#room", "on 1 node").Says("#room-nodes", node)
	ana.Get(room+"&tolerates=dedicated").Says("#room", "on 2 nodes").Says("#room-nodes", tainted)
	ana.Get(room+"&tolerates=dedicated%3Dcpu").Says("#room", "on 1 node")
	ana.Get(room+"&tolerates=a:b").Is(http.StatusBadRequest).Says("#questions", "is not a taint")

	ana.Get("/search?q=idle+"+pool.Name).Says("#found", "Deployment/idle")
	ana.Get("/workloads/"+pool.Name+"/Deployment/idle").Is(http.StatusOK, "https://logs.example.com/"+pool.Name+"/Deployment/idle").Says(".why-no-pods", "scaled to 0")
	_, embed := s.Embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
	s.As("").Get(embed).Says(".why-no-pods", "scaled to 0")
	if gone := ana.Get("/workloads/" + pool.Name + "/Deployment/later").Is(http.StatusNotFound); gone.Header.Get("Refresh") == "" {
		t.Error("the page of a workload that is missing doesn't look again")
	}

	ana.Get("/drains?node="+node).Says("h1", "Drains of "+node)
	ana.Get("/?q=pool%3D"+pool.Name+"+kubernetes.io/hostname%3D"+node).Is(http.StatusOK).Says("#nodes", node)
	ana.Get("/?q=amd64&pool="+pool.Name).Says("#nodes tbody", node)
	refused := ana.Get("/maintenances/new?afterDrain=action:reboot&node="+node).Says("#steps", "Actions are off")
	if strings.Contains(refused.Text("#steps"), "--") {
		t.Errorf("a page names a flag: %s", refused.Text("#steps"))
	}
	s.As("").Submit("/nodes/"+node+"/cordon", url.Values{"reason": {"new disk"}}).Is(http.StatusUnauthorized).Says("#dropped", "Nothing was changed", "new disk")
}
