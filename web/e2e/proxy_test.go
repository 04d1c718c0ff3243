package e2e_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// behindNginx serves Nodeyard under /tools/nodes, through a proxy that rewrites Host and cuts idle connections.
func behindNginx(t *testing.T, pool *labtest.Pool, idle time.Duration) (s *harness.Server, public string) {
	front, back, folder := harness.FreeAddress(t), harness.FreeAddress(t), t.TempDir()
	public = "http://" + front + "/tools/nodes"
	s = harness.ServeAt(t, back, "/tools/nodes", pool.Kubeconfig, "--public-url="+public)
	config := harness.WriteFile(t, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  server {
    listen %s;
    location /tools/nodes {
      proxy_pass http://%s;
      proxy_http_version 1.1;
      proxy_set_header Host nodeyard.internal;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
      proxy_read_timeout %ds;
    }
  }
}`, front, back, int(idle.Seconds())))
	nginx, err := lab.StartProcess(exec.Command(harness.FindProgram(t, "nginx"), "-p", folder, "-c", config, "-e", "stderr"), filepath.Join(folder, "log"))
	labtest.Must(t, err)
	t.Cleanup(nginx.Kill)
	awaitListening(t, front)
	return s, public
}

func awaitListening(t testing.TB, address string) {
	t.Helper()
	labtest.Eventually(t, address+" listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func TestEverythingWorksUnderABasePathBehindNginx(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("web").Annotated(lab.StopAfter, "1s"), node))
	s, public := behindNginx(t, pool, 30*time.Second)
	b := harness.OpenBrowser(t)

	b.SignIn(public+"?q="+node, harness.Admin)
	b.Sees("#connection", "live")
	b.Until("getComputedStyle(document.querySelector('.top')).display === 'flex' && [...document.links].every((a) => a.href.startsWith(" + strconv.Quote(public) + "))")
	b.Visit(public + "/nodes/" + node + "/drain")
	b.Click("#start-drain")
	b.Sees("#drain-state", "Drained")
	b.Click(".who form button")
	b.Sees("h1", "Sign in")
	if link, _ := s.Embed(`"view":"nodes"`); !strings.HasPrefix(link.URL, public+"/embed/") {
		t.Errorf("a link is %s", link.URL)
	}
}

func TestAQuietSocketOutlastsAProxysIdleLimit(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	_, public := behindNginx(t, pool, 30*time.Second)
	ana := harness.Client{T: t, Base: public}.With("Authorization", "Bearer "+harness.Admin).With("Origin", strings.TrimSuffix(public, "/tools/nodes"))
	stream := ana.Socket("/api/v1/drains/" + ana.Drain(node, `"gracePeriodSeconds":3600`).ID + "/stream")

	// Four pings are 40 seconds in which the drain says nothing.
	pings := 0
	stream.SetPingHandler(func(data string) error {
		if pings++; pings == 4 {
			pool.DeletePod("slow")
		}
		return stream.WriteMessage(websocket.PongMessage, []byte(data))
	})
	if events, code := harness.ReadToEnd[api.Event](stream); code != websocket.CloseNormalClosure || events[len(events)-1].State != drain.Succeeded {
		t.Errorf("it closed with %d after %d pings", code, pings)
	}
}
