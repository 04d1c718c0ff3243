// Package lab runs a throwaway Kubernetes cluster on loopback, for the demo,
// tests and benchmarks. Its API server, controller manager, scheduler and etcd
// are real. The kubelets are simulated, unless they run on the guests of package machines.
package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httputil"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// BridgeAddress is where guests reach the lab. It exists only in a network namespace that package machines has set up.
const BridgeAddress = "192.0.2.1"

// Options choose what a lab runs.
type Options struct {
	Binaries Binaries
	// Name is the kubeconfig's context, by which Nodeyard calls the cluster.
	Name string
	// APIServerOnly leaves out the controller manager and the scheduler.
	APIServerOnly bool
	// Metrics serves metrics.k8s.io through the API server.
	Metrics bool
	// Still kubelets only answer for metrics and disks: they run no pod and renew no lease.
	Still bool
	// RealKubelets simulates none, and serves on BridgeAddress for guests to join.
	RealKubelets bool
	// PodStart and PodStop are how long a pod takes to become Ready, and to stop.
	PodStart, PodStop time.Duration
}

// Lab is a running cluster.
type Lab struct {
	Options
	// Kubeconfig is the path of a cluster admin's kubeconfig.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface

	dir       string
	port      int
	token     string
	etcd      *embed.Etcd
	apiServer *Process
	others    []*Process
	kubelets  *kubelets
	// metricsServer is nil unless the real one runs.
	metricsServer atomic.Pointer[httputil.ReverseProxy]
	cancel        context.CancelFunc
	stopped       <-chan struct{}
	running       sync.WaitGroup
}

// Start boots a cluster with no nodes. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Lab, error) {
	dir, err := os.MkdirTemp("", "nodeyard-lab-")
	if err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l := &Lab{Options: options, dir: dir, token: rand.Text(), cancel: cancel, stopped: lifetime.Done(), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := l.boot(ctx, lifetime); err != nil {
		l.Stop()
		return nil, fmt.Errorf("starting the lab: %w", err)
	}
	return l, nil
}

func (l *Lab) address() string {
	if l.RealKubelets {
		return BridgeAddress
	}
	return "127.0.0.1"
}

func (l *Lab) boot(ctx, lifetime context.Context) (err error) {
	if l.RealKubelets {
		l.port = 443 // That of the kubernetes Service.
	} else if l.port, err = FreePort(ctx); err != nil {
		return err
	}
	for _, step := range []func() error{l.writeCredentials, l.writeKubeconfig, l.startEtcd} {
		if err := step(); err != nil {
			return err
		}
	}
	l.kubelets = newKubelets(l.Client, l.PodStart, l.PodStop)
	if err := l.serveTunnel(lifetime); err != nil {
		return err
	}
	if err := l.StartAPIServer(ctx); err != nil {
		return err
	}
	if !l.APIServerOnly {
		if err := l.StartControllers(); err != nil {
			return err
		}
	}
	if !l.Still && !l.RealKubelets {
		l.running.Go(func() { l.kubelets.run(lifetime) })
	}
	if l.Metrics {
		return l.registerMetrics(ctx)
	}
	return nil
}

// Stop ends every process and removes the cluster's files.
func (l *Lab) Stop() {
	l.cancel()
	l.running.Wait()
	for _, p := range l.others {
		p.Kill()
	}
	l.StopAPIServer()
	if l.etcd != nil {
		l.etcd.Close()
	}
	_ = os.RemoveAll(l.dir)
}

// Go runs a loop until the lab stops.
func (l *Lab) Go(loop func(context.Context)) {
	l.running.Go(func() { loop(wait.ContextForChannel(l.stopped)) })
}

// Path names a file in the lab's own folder, which Stop removes.
func (l *Lab) Path(name string) string { return filepath.Join(l.dir, name) }

func (l *Lab) writeKubeconfig() error {
	authority, err := os.ReadFile(l.Path("ca.crt"))
	if err != nil {
		return err
	}
	l.Config = &rest.Config{
		Host:            fmt.Sprintf("https://%s:%d", l.address(), l.port),
		BearerToken:     l.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: authority},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if l.Client, err = kubernetes.NewForConfig(l.Config); err != nil {
		return err
	}
	return WriteKubeconfig(l.Kubeconfig, l.Name, l.Config)
}

// WriteKubeconfig saves a server, its authority and a bearer token under a context name.
func WriteKubeconfig(path, name string, config *rest.Config) error {
	file := clientcmdapi.NewConfig()
	file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: config.BearerToken}
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	file.CurrentContext = name
	return clientcmd.WriteToFile(*file, path)
}

// MergeKubeconfigs saves a context for each lab, with the first as the current one.
func MergeKubeconfigs(path string, labs ...*Lab) error {
	var rules clientcmd.ClientConfigLoadingRules
	for _, l := range labs {
		rules.Precedence = append(rules.Precedence, l.Kubeconfig)
	}
	merged, err := rules.Load()
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(*merged, path)
}
