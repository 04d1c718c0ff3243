package cluster_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// scriptedServer is an API server on which a test answers each request for one resource. All other resources are empty.
type scriptedServer struct {
	t        *testing.T
	resource string
	requests chan *request
	model    *cluster.Model
	changes  *changeLog
}

// request stays open until it is closed.
type request struct {
	t      *testing.T
	query  url.Values
	writer http.ResponseWriter
	closed chan struct{}
}

func followScripted(t *testing.T, resource string) *scriptedServer {
	t.Parallel()
	s := &scriptedServer{t: t, resource: resource, requests: make(chan *request)}
	model, follow := cluster.Follow(connectTo(t, s))
	s.model = model
	s.changes = logChanges(model)
	labtest.Background(t, follow)
	return s
}

func connectTo(t *testing.T, handler http.Handler) *cluster.Connection {
	config, client := labtest.FakeAPIServer(t, handler)
	return &cluster.Connection{Name: "test", Config: config, Client: client, Dynamic: dynamic.NewForConfigOrDie(config)}
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch {
	case path.Base(r.URL.Path) == s.resource:
		s.handOver(w, r)
	case r.URL.Query().Has("watch"):
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	default:
		_, _ = w.Write([]byte(`{"metadata":{"resourceVersion":"1"}}`))
	}
}

func (s *scriptedServer) handOver(w http.ResponseWriter, r *http.Request) {
	pending := &request{t: s.t, query: r.URL.Query(), writer: w, closed: make(chan struct{})}
	select {
	case s.requests <- pending:
	case <-s.t.Context().Done():
	}
	select {
	case <-pending.closed:
	case <-s.t.Context().Done():
	}
}

func (s *scriptedServer) next() *request {
	s.t.Helper()
	select {
	case r := <-s.requests:
		return r
	case <-time.After(labtest.Patience):
		s.t.Fatal("no request came")
		return nil
	}
}

func (s *scriptedServer) expectList(continueToken string) *request {
	s.t.Helper()
	r := s.next()
	if r.query.Has("watch") || r.query.Get("continue") != continueToken {
		s.t.Fatalf("got a request with %v, want a list that continues at %q", r.query, continueToken)
	}
	return r
}

func (s *scriptedServer) expectWatch(resourceVersion string) *request {
	s.t.Helper()
	r := s.next()
	if !r.query.Has("watch") || r.query.Get("resourceVersion") != resourceVersion || r.query.Get("allowWatchBookmarks") != "true" {
		s.t.Fatalf("got a request with %v, want a watch from %s with bookmarks", r.query, resourceVersion)
	}
	return r
}

func (s *scriptedServer) awaitFresh() {
	s.t.Helper()
	labtest.Eventually(s.t, "the model is fresh", func() bool { return s.model.Freshness().Err() == nil })
}

func (r *request) close() { close(r.closed) }

func (r *request) encode(object runtime.Object) []byte {
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), object)
	labtest.Must(r.t, err)
	return body
}

func (r *request) reply(status int, object runtime.Object) {
	r.writer.WriteHeader(status)
	_, err := r.writer.Write(r.encode(object))
	labtest.Must(r.t, err)
	r.close()
}

func (r *request) replyPods(resourceVersion, continueToken string, names ...string) {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion, Continue: continueToken}}
	for _, name := range names {
		list.Items = append(list.Items, *pod(name, resourceVersion))
	}
	r.reply(http.StatusOK, list)
}

func (r *request) refuse(err *apierrors.StatusError) {
	r.reply(int(err.ErrStatus.Code), &err.ErrStatus)
}

// open sends the headers, as a server does when it begins a watch.
func (r *request) open() { r.writer.(http.Flusher).Flush() }

func (r *request) send(kind watch.EventType, object runtime.Object) {
	event := metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: r.encode(object)}}
	labtest.Must(r.t, json.NewEncoder(r.writer).Encode(event))
	r.open()
}
