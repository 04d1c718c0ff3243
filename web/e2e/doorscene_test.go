//go:build linux

package e2e_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// scene is a pool with a node to act on, and a spare one that takes its pods.
type scene struct {
	*labtest.Pool
	t           *testing.T
	server      *harness.Server
	node, spare string
	// id is that of the drain, maintenance or link that the set-up has made.
	id         string
	sshHost    *sshHost
	lastAnswer string
}

func newScene(t *testing.T, l *lab.Lab, shared *harness.Server) *scene {
	own := *shared
	own.T = t
	s := &scene{Pool: labtest.NewPool(t, l), t: t, server: &own}
	s.node = s.Machine(lab.Machine{CPU: "16", Labels: labels.Set{"tier": "gold"}})
	s.spare = s.Node()
	labtest.Eventually(t, "the nodes are schedulable", func() bool {
		return len(s.ReadNode(s.node).Spec.Taints)+len(s.ReadNode(s.spare).Spec.Taints) == 0
	})
	s.awaitModel()
	return s
}

func (s *scene) fill(text string) string {
	pairs := []string{":name", s.node, "$node", s.node, "$spare", s.spare, "$pool", s.Name, ":id", s.id, "$id", s.id}
	tomorrow := time.Now().UTC().AddDate(0, 0, 1)
	pairs = append(pairs, "$tomorrow", tomorrow.Format(time.DateOnly), "$farDay", weekdayIn(3))
	if s.sshHost != nil {
		pairs = append(pairs, "$sshAddress", s.sshHost.address(), "$sshKeyInForm", url.QueryEscape(s.sshHost.fingerprint), "$sshKey", s.sshHost.fingerprint)
	}
	if strings.Contains(text, "$uid") {
		pairs = append(pairs, "$uid", string(s.PodsOn(s.node)[0].UID))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s *scene) admin() harness.Client { return s.server.As(harness.Admin) }

// awaitModel waits until the server has seen the set-up.
func (s *scene) awaitModel() {
	labtest.Eventually(s.T, "the server knows both nodes as they are", func() bool {
		return !slices.ContainsFunc(s.Nodes, func(name string) bool {
			a := s.admin().Get("/api/v1/nodes/" + name)
			if !harness.Exists(s.Pool, name) || a.Status != http.StatusOK {
				return harness.Exists(s.Pool, name) != (a.Status == http.StatusOK)
			}
			seen, node := harness.Decoded[api.NodeDetail](a), cluster.NewNodeState(s.ReadNode(name))
			own := slices.DeleteFunc(seen.Pods, func(pod api.Pod) bool { return pod.Namespace != s.Name })
			return len(own) != len(s.PodsOn(name)) || seen.Ready != node.Ready()
		})
	})
}

// String says how the node stands, and all that Nodeyard has about it. What is as at the start is left out.
func (s *scene) String() string {
	parts := slices.Concat(s.describeNode(), s.describeWork(), s.describeHost(), s.describeStanding())
	for _, link := range harness.Decoded[api.List[api.Embed]](s.admin().Get("/api/v1/embeds")).Items {
		if link.Node == s.node {
			parts = append(parts, fmt.Sprint("link hiding tenants ", link.HideTenants))
		}
	}
	for _, member := range harness.Decoded[api.List[api.Member]](s.admin().Get("/api/v1/control-plane")).Items {
		if member.Name == s.node && member.State == disruption.Missing {
			parts = append(parts, "missing member")
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "untouched")
}

func (s *scene) describeNode() (parts []string) {
	node, err := s.Client.CoreV1().Nodes().Get(s.T.Context(), s.node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return []string{"no Node"}
	}
	labtest.Must(s.T, err)
	if node.Spec.Unschedulable {
		parts = append(parts, "cordoned")
	}
	if slices.ContainsFunc(cluster.NewNodeState(node).Holds, func(hold cluster.Hold) bool { return hold.Kind == cluster.ByPerson && hold.KeepsNode() }) {
		parts = append(parts, "kept")
	}
	if node.DeletionTimestamp != nil {
		parts = append(parts, "being deleted")
	}
	if tier := node.Labels["tier"]; tier != "gold" {
		parts = append(parts, "tier="+tier)
	}
	for _, taint := range node.Spec.Taints {
		if !nodes.IsSystemTaint(taint.Key) || taint.Key == corev1.TaintNodeOutOfService {
			parts = append(parts, "taint "+path.Base(taint.Key))
		}
	}
	for _, pod := range s.PodsOn(s.node) {
		if pod.DeletionTimestamp == nil {
			parts = append(parts, "pod "+pod.Labels["app"])
		}
	}
	return parts
}

func (s *scene) describeWork() (parts []string) {
	for _, m := range harness.Decoded[api.List[api.Maintenance]](s.admin().Get("/api/v1/maintenances")).Items {
		if m.Nodes[0].Name == s.node {
			return []string{strings.TrimSpace(fmt.Sprintf("maintenance %s: %s %s", m.State, m.Nodes[0].State, m.Reason))}
		}
	}
	for _, d := range harness.Decoded[api.List[api.Drain]](s.admin().Get("/api/v1/drains?node=" + s.node)).Items {
		switch {
		case d.Restored:
			parts = append(parts, "drain restored")
		case d.WaitingSince != nil:
			parts = append(parts, "drain waiting")
		default:
			parts = append(parts, "drain "+string(d.State))
		}
	}
	return parts
}

func (s *scene) describeHost() []string {
	a := s.admin().Get("/api/v1/hosts/" + s.node)
	if a.Status == http.StatusNotFound {
		return nil
	}
	host := harness.Decoded[api.Host](a)
	parts := []string{"host"}
	if move := host.Move; move != nil {
		parts = append(parts, move.Direction+" "+string(move.State))
	}
	if strings.Contains(s.admin().Get("/hosts/"+s.node).Body, "/revoke-token") {
		parts = append(parts, "token")
	}
	if host.HostKey != nil {
		parts = append(parts, "SSH key")
	}
	if a := s.admin().Get("/api/v1/hosts/" + s.node + "/onboarding"); a.Status == http.StatusOK {
		run := harness.Decoded[api.Onboarding](a)
		parts = append(parts, "onboarding "+map[bool]string{true: "surveyed", false: string(run.State)}[run.AwaitsApproval])
	}
	return parts
}

// describeStanding has the policy that is named as the node, and the freezes that are about the pool.
func (s *scene) describeStanding() (parts []string) {
	if a := s.admin().Get("/api/v1/policies/" + s.node); a.Status == http.StatusOK {
		p := harness.Decoded[api.Policy](a)
		parts = append(parts, fmt.Sprintf("policy of %d nodes by %s%s", p.Picked, *p.EditedBy, lo.Ternary(p.HeldBy == nil, "", " held")))
	}
	for _, f := range harness.Decoded[api.List[api.Freeze]](s.admin().Get("/api/v1/freezes")).Items {
		if f.Reason == s.Name {
			parts = append(parts, "freeze of "+cmp.Or(lo.FromPtr(f.Namespace), "the cluster"))
		}
	}
	return parts
}

// changesSince lists what the audit log has of people's requests that were carried out.
func (s *scene) changesSince(begun time.Time) []string {
	changes := sets.New[string]()
	for _, entry := range harness.Decoded[api.List[api.AuditEntry]](s.admin().Get("/api/v1/audit?since=" + url.QueryEscape(begun.Format(time.RFC3339Nano)))).Items {
		if entry.Actor != "nodeyard" && (entry.Outcome == audit.Succeeded || entry.Outcome == audit.Accepted) {
			changes.Insert(entry.Actor + " " + entry.Action)
		}
	}
	return sets.List(changes)
}

// await is for a set-up that has started work.
func (s *scene) await(part string) {
	if !labtest.Soon(func() bool { return strings.Contains(s.String(), part) }) {
		s.T.Fatalf("waiting for %q, the scene is: %s", part, s)
	}
}

// The rest are set-ups.

func (s *scene) app(name string) *lab.App { return s.App(name).With(harness.Preferring(s.node)) }

func replica(s *scene) { s.Run(s.app("web").Deployment(1)) }

func barePod(s *scene) { s.Run(s.App("bare").With(lab.BoundTo(s.node)).Pod()) }

func emptyDirPod(s *scene) { s.Run(s.app("cache").With(lab.EmptyDir).StatefulSet(1)) }

func lastTry(s *scene) { s.Run(s.app("batch").Job(0)) }

func fitsNowhere(s *scene) { s.Run(s.Sized("large", "12", "16Mi").StatefulSet(1)) }

func goldDaemon(s *scene) {
	s.Make(s.App("logs").With(func(spec *corev1.PodSpec) { spec.NodeSelector["tier"] = "gold" }).DaemonSet())
	s.AwaitStarted("logs", 1)
}

func closedBudget(s *scene) {
	db := s.app("db")
	s.Run(db.StatefulSet(1), db.Budget(0))
}

func ofKarpenter(s *scene) {
	s.Kubectl("patch", "node", s.node, "-p", `{"metadata":{"finalizers":["karpenter.sh/termination"],"labels":{"karpenter.sh/nodepool":"`+s.Name+`"}}}`)
	s.admin().AwaitText("/nodes/"+s.node+"?tab=labels", "main", "karpenter.sh/nodepool")
	s.T.Cleanup(func() {
		_, err := s.Client.CoreV1().Nodes().Patch(context.Background(), s.node, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		labtest.Must(s.T, err)
	})
}

func poweredOff(s *scene) {
	labtest.Must(s.T, s.PowerOff(s.T.Context(), s.node, time.Now().Add(-time.Hour)))
}

// called is a set-up by the admin, through the API.
func called(address, body, then string) func(*scene) {
	return func(s *scene) {
		s.awaitModel()
		a := s.admin().Post(s.fill("/api/v1"+address), s.fill(body))
		if refusalOf(a) != 0 {
			s.T.Fatalf("%s answered %s", a.Asked, a.Body)
		}
		var made struct{ ID string }
		labtest.Must(s.T, json.Unmarshal([]byte(cmp.Or(a.Body, "{}")), &made))
		s.id = cmp.Or(made.ID, s.id)
		s.await(then)
	}
}

func restoredUntil(part string) func(*scene) {
	return func(s *scene) {
		folder := restoreOf(s.t, s.server)
		s.server.Kill()
		s.server = harness.Serve(s.T, s.Kubeconfig, folder)
		s.await(part)
	}
}

// ownServer is for a case that would leave something in the shared one.
func ownServer(s *scene) { s.server = harness.Serve(s.T, s.Kubeconfig) }

// lostServer leaves marks behind that no store knows.
func lostServer(s *scene) {
	s.server.Kill()
	ownServer(s)
}

func members(s *scene) {
	for _, name := range []string{s.node, s.Node(), s.Node()} {
		s.Kubectl("label", "node", name, "node-role.kubernetes.io/etcd=true")
	}
	labtest.Eventually(s.T, "the members are known", func() bool {
		return harness.Decoded[api.List[api.Member]](s.admin().Get("/api/v1/control-plane")).Total == 3
	})
}

func anotherMemberOut(s *scene) { s.Kubectl("cordon", s.Nodes[2]) }

// anotherTenantsData lets the operator evict a pod with an emptyDir, but not see it.
func anotherTenantsData(s *scene) {
	others := labtest.NewPool(s.T, s.Lab)
	others.Run(lab.NewApp(others.Name, "theirs", "10m", "").With(lab.EmptyDir, lab.BoundTo(s.node)).StatefulSet(1))
	harness.GrantUser(s.Pool, "omar", "", harness.PatchNodes, harness.EvictPods)
	harness.GrantUser(s.Pool, "omar", s.Name, harness.ListPods)
	s.server = harness.ServeTenants(s.Pool, s.Kubeconfig)
}

func sshServer(s *scene) { s.sshHost = startSSHHost(s.t, 0) }
