package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (c Client) Maintain(body string) Rolling {
	c.T.Helper()
	return Rolling{c, "/api/v1/maintenances/" + Decoded[api.Maintenance](c.Post("/api/v1/maintenances", "{"+body+"}").Is(http.StatusAccepted)).ID}
}

func (r Rolling) Now() api.Maintenance {
	return Decoded[api.Maintenance](r.Get(r.Path).Is(http.StatusOK))
}

// LeftClean checks that no node has the queue's taint, and that only the named ones are cordoned.
func LeftClean(pool *labtest.Pool, cordoned ...string) {
	pool.T.Helper()
	for _, name := range pool.Nodes {
		if node := pool.ReadNode(name); strings.Contains(TaintsOf(node), "nodeyard") || node.Spec.Unschedulable != slices.Contains(cordoned, name) {
			pool.T.Errorf("%s is left with %+v", name, node.Spec)
		}
	}
}

// Rolling is one maintenance, as its owner sees it.
type Rolling struct {
	Client
	Path string
}

func (r Rolling) Command(words ...string) {
	r.T.Helper()
	r.Post(r.Path+"/"+strings.Join(words, "/"), "").Is(http.StatusOK)
}

// Await waits for a line such as "paused: done failed queued", with the words in some message.
func (r Rolling) Await(line string, words ...string) {
	r.T.Helper()
	var last Answer
	if !labtest.Soon(func() bool {
		last = r.Get(r.Path)
		m := Decoded[api.Maintenance](last)
		got := string(m.State) + ":"
		for _, node := range m.Nodes {
			got += " " + string(node.State)
		}
		return got == line && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(last.Body, word) })
	}) {
		r.T.Fatalf("waiting for %s %q, it is %s", line, words, last.Body)
	}
}

func OpenWindow() string { return WindowFrom(-time.Hour) }

func AwaitNoActionPods(pool *labtest.Pool, namespace string) {
	pool.T.Helper()
	labtest.Eventually(pool.T, "the action's pods are gone", func() bool {
		pods, err := pool.Client.CoreV1().Pods(namespace).List(pool.T.Context(), metav1.ListOptions{LabelSelector: cluster.ActionLabel})
		return err == nil && len(pods.Items) == 0
	})
}

// AwaitConditions waits until just these lifecycle conditions are on the node.
func AwaitConditions(pool *labtest.Pool, node, want string) {
	pool.T.Helper()
	var got []string
	if !labtest.Soon(func() bool {
		got = nil
		present := pool.ReadNode(node).Status.Conditions
		for _, lifecycle := range cluster.LifecycleConditions {
			if slices.ContainsFunc(present, func(c corev1.NodeCondition) bool { return c.Type == lifecycle.Type }) {
				got = append(got, string(lifecycle.Type))
			}
		}
		return strings.Join(got, " ") == want
	}) {
		pool.T.Fatalf("%s has the conditions %v, want %s", node, got, want)
	}
}

// WindowFrom is the field of a daily window of six hours, which opens some time from now.
func WindowFrom(opensIn time.Duration) string {
	opens := time.Now().Add(opensIn).In(time.FixedZone("Kolkata", 330*60))
	return fmt.Sprintf(`"window":{"start":%q,"end":%q,"timeZone":"Asia/Kolkata"}`, opens.Format("15:04"), opens.Add(6*time.Hour).Format("15:04"))
}
