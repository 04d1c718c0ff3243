package embeds_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

// Only a link's very token opens it.
func FuzzToken(f *testing.F) {
	etcd, err := store.Open(f.Context(), store.Config{DataDir: f.TempDir()})
	labtest.Must(f, err)
	f.Cleanup(etcd.Close)
	s, err := etcd.Cluster(f.Context(), "cluster")
	labtest.Must(f, err)
	link := embeds.Link{ID: "20260102-150405-123-abcdef", Expires: time.Now().Add(time.Hour)}
	_, err = s.Commit(f.Context(), store.NewCollection[embeds.Link](s, "embeds", 1).Put(link.ID, link))
	labtest.Must(f, err)
	links, err := embeds.New(f.Context(), s, access.Key{Secret: []byte("for this test")}, embeds.Portals{}, operation.Executor{})
	labtest.Must(f, err)
	right := links.Token(link)
	for _, seed := range []string{right, link.ID, link.ID + ".", right + ".", right + "=", strings.ToUpper(right), ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if _, err := links.Open(token); (err == nil) != (token == right) {
			t.Errorf("%q gives %v", token, err)
		}
	})
}
