package lab

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// startTimeout allows for an API server that has a crowd to load first.
const startTimeout = 6 * time.Minute

// The attach-detach controller is left out: no storage driver would answer it.
var controllers = []string{
	"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "disruption", "resourcequota",
	"garbagecollector", "namespace", "nodelifecycle", "taint-eviction-controller", "podgc",
	"persistentvolume-binder", "pvc-protection", "pv-protection", "serviceaccount", "clusterrole-aggregation", "bootstrapsigner",
}

var controllersForRealKubelets = []string{"csrapproving", "csrsigning", "root-ca-cert-publisher", "endpointslice"}

// A socket in the lab's private folder keeps other users of the machine out.
func (l *Lab) etcdURL() url.URL { return url.URL{Scheme: "unix", Path: l.Path("etcd.sock")} }

func (l *Lab) startEtcd() (err error) {
	config := embed.NewConfig()
	config.Dir = l.Path("etcd")
	config.ListenPeerUrls = nil
	config.ListenClientUrls = []url.URL{l.etcdURL()}
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30
	config.TickMs, config.ElectionMs = 20, 100
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	if l.etcd, err = embed.StartEtcd(config); err != nil {
		return err
	}
	select {
	case <-l.etcd.Server.ReadyNotify():
		return nil
	case <-time.After(startTimeout):
		return errors.New("etcd did not become ready")
	}
}

// StartAPIServer starts the API server, also after StopAPIServer, and waits until it is ready.
func (l *Lab) StartAPIServer(ctx context.Context) (err error) {
	etcd := l.etcdURL()
	l.apiServer, err = l.startServer("kube-apiserver", append(l.apiServerFlagsForKubelets(),
		"--etcd-servers="+etcd.String(),
		"--bind-address="+l.address(), "--advertise-address="+l.address(), fmt.Sprintf("--secure-port=%d", l.port),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file="+l.Path("serving.crt"), "--tls-private-key-file="+l.Path("serving.key"),
		"--token-auth-file="+l.Path("tokens.csv"), "--enable-bootstrap-token-auth",
		"--service-account-key-file="+l.Path("accounts.key"),
		"--service-account-signing-key-file="+l.Path("accounts.key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--kubelet-preferred-address-types=InternalIP", "--allow-privileged",
	)...)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if l.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() != nil {
			return false, l.apiServer.failure()
		}
		_, err := l.Client.CoreV1().Namespaces().Get(ctx, "kube-node-lease", metav1.GetOptions{})
		return err == nil, nil
	})
}

func (l *Lab) apiServerFlagsForKubelets() []string {
	if l.RealKubelets {
		return []string{
			"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--client-ca-file=" + l.Path("ca.crt"),
			"--kubelet-client-certificate=" + l.Path("kubelet-client.crt"), "--kubelet-client-key=" + l.Path("kubelet-client.key"),
			// The kubernetes Service gets the range's first address, which is the API server's own. So pods need no kube-proxy.
			"--service-cluster-ip-range=192.0.2.0/27",
		}
	}
	return []string{
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16", "--egress-selector-config-file=" + l.Path("egress.json"),
		// Without these, nodes and pods are usable at once, even with no controllers.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}
}

func (l *Lab) controllerManagerFlags() []string {
	enabled := controllers
	if l.RealKubelets {
		enabled = slices.Concat(controllers, controllersForRealKubelets)
	}
	return []string{
		"--controllers=" + strings.Join(enabled, ","), "--pvclaimbinder-sync-period=1s",
		"--root-ca-file=" + l.Path("ca.crt"), "--cluster-signing-cert-file=" + l.Path("ca.crt"), "--cluster-signing-key-file=" + l.Path("ca.key"),
	}
}

// StopAPIServer kills the API server. The cluster's data stays.
func (l *Lab) StopAPIServer() {
	if l.apiServer != nil {
		l.apiServer.Kill()
	}
}

// StartControllers starts the controller manager and the scheduler of a lab that began without them.
func (l *Lab) StartControllers() error {
	shared := []string{
		"--kubeconfig=" + l.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=2000", "--kube-api-burst=2000",
	}
	manager, err := l.startServer("kube-controller-manager", append(shared, l.controllerManagerFlags()...)...)
	if err != nil {
		return err
	}
	l.others = append(l.others, manager)
	scheduler, err := l.startServer("kube-scheduler", shared...)
	if err != nil {
		return err
	}
	l.others = append(l.others, scheduler)
	return nil
}

func (l *Lab) startServer(name string, args ...string) (*Process, error) {
	process, err := StartProcess(exec.Command(l.Binaries.Path(name), args...), l.Path(name+".log"))
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return process, nil
}
