package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (c Client) AwaitHost(name string, holds func(api.Host) bool) (h api.Host) {
	c.T.Helper()
	if !labtest.Soon(func() bool { h = c.Host(name); return holds(h) }) {
		c.T.Fatalf("gave up waiting for the host, which is %s", c.Get("/api/v1/hosts/"+name).Body)
	}
	return h
}

func (c Client) SubmitFile(path, content string) Answer {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("file", "hosts")
	labtest.Must(c.T, err)
	_, err = io.WriteString(part, content)
	labtest.Must(c.T, err)
	labtest.Must(c.T, form.Close())
	return c.With("Content-Type", form.FormDataContentType()).Do(http.MethodPost, path, body.String())
}

func ManyHosts(count int, rack string) string {
	var sheet strings.Builder
	sheet.WriteString("name,ip,labels\n")
	for i := range count {
		fmt.Fprintf(&sheet, "h%d,2001:db8::%x,rack=%s\n", i, i+1, rack)
	}
	return sheet.String()
}

func (c Client) Host(name string) api.Host {
	c.T.Helper()
	return Decoded[api.Host](c.Get("/api/v1/hosts/" + name).Is(http.StatusOK))
}

func Exists(pool *labtest.Pool, node string) bool {
	_, err := pool.Client.CoreV1().Nodes().Get(pool.T.Context(), node, metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}

func (c Client) AwaitMove(name string, state hosts.TransitionState, words ...string) {
	c.T.Helper()
	c.AwaitHost(name, func(h api.Host) bool {
		return h.Move.State == state && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(h.Move.Message, word) })
	})
}

func (c Client) AddHost(name, fields string) {
	c.T.Helper()
	c.Post("/api/v1/hosts", `{"name":"`+name+`"`+fields+`}`).Is(http.StatusCreated)
}

func (c Client) AwaitStatus(name string, status hosts.Status) api.Host {
	c.T.Helper()
	return c.AwaitHost(name, func(h api.Host) bool { return h.Status == status })
}

// AttachDetach is set by a kubelet when it starts. Without it no volume attaches.
const AttachDetach = "volumes.kubernetes.io/controller-managed-attach-detach"

func (c Client) Onboard(host, recipe string, login onboard.SSH) Answer {
	c.T.Helper()
	body, _ := json.Marshal(onboard.Request{Recipe: recipe, SSH: login, Review: new(false)})
	return c.Post("/api/v1/hosts/"+host+"/onboarding", string(body))
}

// FollowOnboarding reads the run's socket to its end, which must be as wanted.
func (c Client) FollowOnboarding(host string, state onboard.State, words string) api.Onboarding {
	c.T.Helper()
	seen, code := ReadToEnd[api.Onboarding](c.Socket("/api/v1/hosts/" + host + "/onboarding/stream"))
	if code != websocket.CloseNormalClosure || seen[len(seen)-1].State != state || !strings.Contains(seen[len(seen)-1].Message, words) {
		c.T.Fatalf("the socket closed with %d after %+v", code, seen[max(len(seen)-1, 0):])
	}
	return seen[len(seen)-1]
}
