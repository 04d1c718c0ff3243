//go:build linux

package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/static"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// scene is a crowd with a year of history, a host for each node, a policy, a maintenance of a fifth of the nodes, and embed links.
type scene struct {
	*scale
	folder string
	// names has what stands in for each name in braces, in pairs.
	names     []string
	workloads []string
}

func newScene(b *testing.B, shape lab.Shape, nodes int) *scene {
	s := &scene{scale: &scale{B: b, Lab: labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true, Metrics: true}), nodes: nodes}}
	s.folder = storeAYear(&labtest.Pool{Lab: s.Lab, T: b, Name: "bench"}, nodes)
	_, err := s.SeedCrowd(b.Context(), nodes, shape)
	labtest.Must(b, err)
	return s
}

func (s *scene) serveArgs() []string {
	return append([]string{"--disk-stats", "--data-dir=" + s.folder}, keepAYear...)
}

func (s *scene) name(name, value string) {
	s.names = append([]string{"{" + name + "}", value}, s.names...)
}

// fill puts the values in a call. Tries are spread over the cluster, so that no answer is at hand from the one before.
func (s *scene) fill(text string, try int) string {
	const prime = 7919
	workload := s.workloads[try*prime%len(s.workloads)]
	varying := []string{"{try}", strconv.Itoa(try), "{node}", lab.CrowdNode(try * prime % s.nodes), "{workload}", workload, "{app}", path.Base(workload)}
	return strings.NewReplacer(append(varying, s.names...)...).Replace(text)
}

func asJSON(b *testing.B, names []string) string {
	encoded, err := json.Marshal(names)
	labtest.Must(b, err)
	return string(encoded)
}

// furnish needs the server.
func (s *scene) furnish() {
	ana, all := s.s.As(harness.Admin), lo.Times(s.nodes, lab.CrowdNode)
	until(s.B, "every node is planned", func() bool { return ana.Node(all[0]).Drainable != nil })
	for _, node := range all[:40] {
		for _, pod := range ana.Node(node).Pods {
			s.workloads = append(s.workloads, pod.Namespace+"/"+*pod.Owner)
		}
	}
	// It is the largest plan that there can be, and leaves room for its pods.
	many := all[s.nodes-min(200, s.nodes*2/5):]
	tomorrow := time.Now().UTC().Add(harness.Day)
	s.name("many", asJSON(s.B, many))
	s.name("manyFields", url.Values{"node": many}.Encode())
	s.name("tomorrow", tomorrow.Format(time.RFC3339))
	s.name("tomorrowInForm", tomorrow.Format("2006-01-02T15:04"))
	s.name("farDay", strings.ToLower(tomorrow.AddDate(0, 0, 2).Format("Mon")))
	s.name("podsNode", all[0])
	s.name("pod", ana.Node(all[0]).Pods[0].Name)
	s.name("styles", static.Styles.Name)
	s.name("token", harness.Admin)
	s.name("server", "--server="+s.s.URL+" --token="+harness.Admin)
	s.name("kubeconfig", s.Kubeconfig)
	s.name("folder", s.folder)
	s.name("emptyFolder", s.TempDir())
	s.name("backup", filepath.Join(s.TempDir(), "backup"))

	for _, hosts := range lo.Chunk(all, 1000) {
		ana.Post("/api/v1/hosts/adopt", `{"nodes":`+asJSON(s.B, hosts)+`}`).Is(http.StatusOK)
	}
	ana.Post("/api/v1/policies", s.fill(strings.NewReplacer(`"other"`, `"all"`, "batch=0", "batch").Replace(policyBody), 0)).Is(http.StatusCreated)
	s.name("maintenance", path.Base(ana.Maintain(s.fill(`"labelSelector":"batch=0","notBefore":"{tomorrow}"`, 0)).Path))
	s.name("drain", harness.Decoded[api.List[api.Drain]](ana.Get("/api/v1/drains?limit=1")).Items[0].ID)
	for view, more := range map[string]string{"nodes": "", "map": "", "workloads": `,"namespace":"team-3"`} {
		_, address := s.s.Embed(fmt.Sprintf(`"view":%q%s`, view, more))
		s.name(view+"Link", address)
	}
}

// own gives the changing calls a node of their own.
func (s *scene) own(node string) {
	pod := s.s.As(harness.Admin).Node(node).Pods[0]
	s.name("own", node)
	s.name("ownNamespace", pod.Namespace)
	s.name("ownPod", pod.Name)
}
