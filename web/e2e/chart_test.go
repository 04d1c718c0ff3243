package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// install applies the chart, and runs the binary as its pod would: with the pod's arguments and its account alone.
func install(pool *labtest.Pool, values ...string) (*harness.Server, func(action ...string) bool) {
	t, pod, account := pool.T, harness.ApplyChart(pool, append(values, "tokensSecret=tokens")...), rest.CopyConfig(pool.Config)
	account.BearerToken = strings.TrimSpace(pool.Kubectl("create", "token", "-n", pool.Name, pod.ServiceAccountName))
	kubeconfig := labtest.Kubeconfig(t, account)
	may := func(action ...string) bool {
		return labtest.KubectlCommand(t, kubeconfig, append([]string{"auth", "can-i"}, action...)...).Run() == nil
	}
	labtest.Eventually(t, "its roles are in force", func() bool { return may("list", "events") && may("list", "nodes") })
	// Until then the API server refuses an action's pod, and a policy tries again only after a minute.
	labtest.Eventually(t, "any quota for actions is counted", func() bool {
		quotas, err := pool.Client.CoreV1().ResourceQuotas(pool.Name+"-actions").List(t.Context(), metav1.ListOptions{})
		return err == nil && lo.EveryBy(quotas.Items, func(quota corev1.ResourceQuota) bool { return len(quota.Status.Used) > 0 })
	})
	args := slices.DeleteFunc(pod.Containers[0].Args, func(arg string) bool {
		return strings.HasPrefix(arg, "--listen=") || strings.HasPrefix(arg, "--data-dir=") || strings.HasPrefix(arg, "--tokens-file=")
	})
	for _, volume := range []string{"policies", "actions"} {
		if at := slices.Index(args, "--"+volume+"-dir=/etc/nodeyard/"+volume); at >= 0 {
			args[at] = "--" + volume + "-dir=" + mountedFolder(pool, pod, volume)
		}
	}
	return harness.Serve(t, kubeconfig, args...), may
}

// mountedFolder writes a volume's ConfigMap into a folder, as a kubelet would.
func mountedFolder(pool *labtest.Pool, pod corev1.PodSpec, volumeName string) (dir string) {
	volume, _ := lo.Find(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == volumeName })
	files, err := pool.Client.CoreV1().ConfigMaps(pool.Name).Get(pool.T.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
	labtest.Must(pool.T, err)
	dir = pool.T.TempDir()
	for name, text := range files.Data {
		labtest.Must(pool.T, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestTheChartIsReadOnlyUntilWritesAreSwitchedOn(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	s, may := install(pool, "ingress.host=nodes.example.com", "ingress.tlsSecret=certificate", "nodeSelector.none=such")
	ana := s.As(harness.Admin)

	ana.Get("/api/v1/cluster").Is(http.StatusOK, `"unreadable":[]`)
	ana.Get("/api/v1/nodes/" + node + "/events").Is(http.StatusOK)
	labtest.Eventually(t, "usage is read", func() bool { return ana.Node(node).Resources["cpu"].Usage != nil })
	ana.Post("/api/v1/nodes/"+node+"/cordon", "").IsProblem(http.StatusForbidden, "read-only")
	for _, action := range []string{"patch nodes", "create pods --subresource=eviction", "get nodes --subresource=proxy", "get secrets -A", "create subjectaccessreviews", "patch nodes --subresource=status"} {
		if may(strings.Fields(action)...) {
			t.Errorf("by default it may %s", action)
		}
	}
}

func TestTheMainFlowsRunUnderTheChartsAccountAlone(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	web := pool.App("web")
	pool.Run(web.Deployment(3), web.Budget(1), pool.App("single").Deployment(1))
	other := pool.Node()
	s, may := install(pool, "writes.enabled=true", "writes.replaceFirst=true", "writes.hostDownUp=true", "diskStats=true", "nodeSelector.none=such",
		"replicas=2", "etcd.endpoints={"+labtest.StartEtcd(t).Endpoint+"}")
	ana := s.As(harness.Admin)

	ana.Do(http.MethodPatch, "/api/v1/nodes/"+node+"/labels", `{"a":"b"}`).Is(http.StatusOK)
	ana.Post("/api/v1/plans", `{"nodes":["`+node+`"]}`).Is(http.StatusOK, `"verdict":"waits"`, `"fit":"yes"`)
	ana.AwaitEnd(ana.Drain(node, `"waitForReplacements":true`).ID, drain.Succeeded)
	ana.Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
	ana.Maintain(selecting(pool) + `,"afterDrain":"none","options":{"replaceFirst":true}`).Await("succeeded: done done")
	labtest.Eventually(t, "its disks are read", func() bool { return ana.Node(node).Disks.Status == usage.DisksOK })
	ana.AddHost(other, "")
	for _, move := range []string{"down", "up"} {
		ana.Post("/api/v1/hosts/"+other+"/"+move, "").Is(http.StatusAccepted)
		ana.AwaitMove(other, hosts.TransitionSucceeded)
	}
	labtest.Eventually(t, "its Events are posted", func() bool { return strings.Contains(pool.Kubectl("describe", "node", node), "NodeyardAudit") })
	if may("delete", "pods") || may("create", "pods", "-n", pool.Name+"-actions") || may("create", "secrets", "-n", "kube-system") {
		t.Error("it has a permission that was not asked for")
	}
}

func TestTheChartsPolicyRunsActionsOnlyInTheirOwnNamespace(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "chart-actions"}))
	node := pool.Node()
	pool.Node()
	pool.RequireReboot(node)
	const policy = "policies[0].maintenance."
	opens := time.Now().UTC().Add(-time.Hour)
	s, may := install(pool, "writes.enabled=true", "writes.nodeConditions=true", "actions.enabled=true", "nodeSelector.none=such",
		"policies[0].name=nightly", "policies[0].minIntervalSeconds=2592000", policy+"labelSelector=pool", policy+"afterDrain=action", policy+"action=reboot",
		policy+"window.start="+opens.Format("15:04"), policy+"window.end="+opens.Add(6*time.Hour).Format("15:04"), policy+"window.timeZone=UTC")
	namespace := pool.Name + "-actions"

	s.As(harness.Admin).AwaitMaintenanceOf("nightly").Await("succeeded: done")
	harness.AwaitNoActionPods(pool, namespace)
	harness.AwaitConditions(pool, node, "")
	if pool.Reboots(node) != 1 || may("create", "pods", "-n", pool.Name) || may("get", "pods", "--subresource=log", "-n", pool.Name) {
		t.Errorf("the node rebooted %d times, or it has a permission outside %s", pool.Reboots(node), namespace)
	}
}

func TestTheChartsAccountAsksKubernetesAboutTenants(t *testing.T) {
	pool, _, node := twoTenants(t)
	s, may := install(pool, "authorization=kubernetes", "nodeSelector.none=such")
	s.As(harness.Viewer).Get("/nodes/"+node).Says("#other-tenants", "2 pods")
	if may("impersonate", "users") {
		t.Error("it may impersonate")
	}
}

func TestTheChartMountsTheOtherClustersKubeconfig(t *testing.T) {
	t.Parallel()
	pod := harness.ApplyChart(labtest.NewPool(t, labtest.Bare(t)), "clusters.kubeconfigSecret=others", "clusters.readOnly={prod,arn:x/y}")
	container := pod.Containers[0]
	for _, arg := range []string{"--kubeconfig=/etc/nodeyard/clusters/kubeconfig", "--contexts=in-cluster,*", "--read-only-contexts=prod,arn:x/y"} {
		if !slices.Contains(container.Args, arg) {
			t.Errorf("%s is not among %q", arg, container.Args)
		}
	}
	if mount, volume := container.VolumeMounts[1], pod.Volumes[1]; mount.MountPath != "/etc/nodeyard/clusters" || mount.Name != volume.Name || volume.Secret.SecretName != "others" {
		t.Errorf("it mounts %+v as %+v", volume, mount)
	}
}

func TestTheChartRefusesUnsafeValuesAndNamesTheOneToSet(t *testing.T) {
	t.Parallel()
	const image, issuer = "image=registry.example.com/nodeyard:1,", "extraArgs={--oidc-issuer=https://id.example.com}"
	for values, named := range map[string]string{
		"replicas=1":                  "set image",
		image + "writes.enabled=true": "set tokensSecret",
		image + "writes.enabled=true,environmentSecret=env": "set tokensSecret",
		image + issuer: "set authorization",
		image + "extraArgs={--proxy-user-header,X-User}":                                       "set authorization",
		image + "ingress.host=example.com":                                                     "set ingress.tlsSecret",
		image + "ingress.host=example.com,publicURL=http://example.com":                        "https publicURL",
		image + "ingress.host=example.com,publicURL=http://example.com,ingress.tlsSecret=cert": "https publicURL",
		image + "replicas=2":               "etcd.endpoints",
		image + "policies[0].name=nightly": "need writes.enabled",
		image + "writes.enabled=true,tokensSecret=tokens,policies[0].when=always":                                                      "'name'",
		image + "writes.enabled=true,tokensSecret=tokens,policies[0].name=a,policies[1].name=a":                                        "needs a name of its own",
		image + "policies[0].name=a,policies[0].maintenance.windw=a":                                                                   "windw",
		image + "writes.enabled=true,tokensSecret=tokens,actions.enabled=true,policies[0].name=a,policies[0].maintenance.action=ptach": "define it",
		image + "serviceMonitor.enabled=true,serviceMonitor.bearerTokenFile=/token":                                                    "needs kubernetesTokenAudience",
		image + "affinty.a=b":                          "affinty",
		image + "writes.enable=true":                   "enable",
		image + "chat.format=discord":                  "/chat/format",
		image + "oidc.issuer=https://id.example.com":   "set authorization",
		image + "httpRoute.parentRefs[0].name=gateway": "https publicURL",
		image + "serviceMonitor.enabled=true":          "gets a 401",
		image + "actions.definitions[0].name=patch":    "needs actions.enabled",

		image + "writes.enabled=true,tokensSecret=tokens":                "",
		image + "writes.enabled=true,authorization=roles," + issuer:      "",
		image + "ingress.host=example.com,ingress.tlsSecret=cert":        "",
		image + "ingress.host=example.com,publicURL=https://example.com": "",
	} {
		if _, err := harness.RenderChart(t, "nodeyard", values); (err == nil) != (named == "") || err != nil && !strings.Contains(err.Error(), named) {
			t.Errorf("%s gives %v, want %q", values, err, named)
		}
	}
}

func TestTheChartsIDsCanBeLeftToTheCluster(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"replicas=1":               "65532 65532 65532",
		"ids=null":                 "-1 -1 -1",
		"ids.fsGroup=null":         "65532 65532 -1",
		"ids.runAsUser=1000700000": "1000700000 65532 65532",
	} {
		ids := harness.ApplyChart(labtest.NewPool(t, labtest.Bare(t)), value).SecurityContext
		if got := fmt.Sprint(ptr.Deref(ids.RunAsUser, -1), ptr.Deref(ids.RunAsGroup, -1), ptr.Deref(ids.FSGroup, -1)); got != want || !*ids.RunAsNonRoot {
			t.Errorf("%s: the user, group and fsGroup are %s, want %s", value, got, want)
		}
	}
}
