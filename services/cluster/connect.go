// Package cluster connects to Kubernetes and follows it into a compact read
// model, from which every page is served without asking the API server.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	dialTimeout    = 4 * time.Second
	connectTimeout = 8 * time.Second
	// An exec plugin may wait for a person to sign in.
	pluginTimeout = 3 * time.Minute
)

// Target says how to reach one cluster.
type Target struct {
	Kubeconfig string `group:"Cluster" placeholder:"FILE" help:"As for kubectl: else KUBECONFIG, the home file, then in-cluster."`
	Context    string `group:"Cluster" placeholder:"NAME" help:"The kubeconfig's context to use."`
	Name       string `name:"cluster-name" group:"Cluster" placeholder:"NAME" help:"What the pages call the cluster, instead of the context's name."`
	ReadOnly   bool   `group:"Cluster" help:"Change nothing in the cluster, for anyone."`
	// InCluster uses the account of Nodeyard's own pod, whatever the kubeconfig has.
	InCluster bool `kong:"-"`
}

// InClusterContext stands for the cluster in which Nodeyard runs.
const InClusterContext = "in-cluster"

// Connection is the way to a cluster.
type Connection struct {
	// Name is what pages and messages call it, and Context what its addresses do.
	Name, Context string
	// ID is the UID of kube-system, which stays when a context is renamed. Check sets it.
	ID       string
	ReadOnly bool
	Config   *rest.Config
	Client   kubernetes.Interface
	// Dynamic is for custom resources.
	Dynamic dynamic.Interface
}

// Connect finds the cluster and checks that its nodes and pods can be followed.
func Connect(ctx context.Context, target Target) (*Connection, error) {
	c, err := NewConnection(target)
	if err != nil {
		return nil, err
	}
	return c, c.Check(ctx)
}

// NewConnection reads the kubeconfig, and sends no request.
func NewConnection(target Target) (*Connection, error) {
	config, name, err := load(target)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "nodeyard"
	config.QPS = -1 // Callers bound their own concurrency, and the server has fair queuing.
	config.WarningHandler = rest.NoWarnings{}
	config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 15 * time.Second}).DialContext
	if target.ReadOnly {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	}
	conn := &Connection{Name: cmp.Or(target.Name, name), Context: name, ReadOnly: target.ReadOnly, Config: config}
	if err := conn.makeClients(); err != nil {
		return nil, fault.New(fault.Invalid, "bad-kubeconfig", "The credentials for %s can't be used: %v.", name, err)
	}
	return conn, nil
}

// makeClients has both share one connection.
func (c *Connection) makeClients() error {
	shared, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if c.Client, err = kubernetes.NewForConfigAndClient(protobuf, shared); err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, shared)
	return err
}

// HasSameAccessAs is whether both use one address with one credential. The address alone says nothing, since a gateway may choose the cluster by the credential.
func (c *Connection) HasSameAccessAs(other *Connection) bool {
	a, b := c.Config, other.Config
	return a.Host == b.Host && a.Proxy == nil && b.Proxy == nil && a.BearerToken == b.BearerToken && a.BearerTokenFile == b.BearerTokenFile &&
		reflect.DeepEqual(a.TLSClientConfig, b.TLSClientConfig) && reflect.DeepEqual(a.ExecProvider, b.ExecProvider) && reflect.DeepEqual(a.AuthProvider, b.AuthProvider)
}

// Fingerprint stands for the context, the server's address and its authority. Unlike ID, it is known while the cluster doesn't answer.
func (c *Connection) Fingerprint() string {
	config := rest.CopyConfig(c.Config)
	_ = rest.LoadTLSFiles(config) // The client has read them already.
	return fmt.Sprintf("%x", sha256.Sum224(slices.Concat([]byte(c.Context+"\n"+config.Host), config.CAData)))
}

func loadingRules(kubeconfig string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	return rules
}

func errBadKubeconfig(err error) error {
	return fault.New(fault.Invalid, "bad-kubeconfig", "The kubeconfig can't be used: %v.", err)
}

func load(target Target) (*rest.Config, string, error) {
	if target.InCluster {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, "", fault.New(fault.Invalid, "bad-kubeconfig", "The context %s works only in a pod: %v.", InClusterContext, err)
		}
		return config, InClusterContext, nil
	}
	rules := loadingRules(target.Kubeconfig)
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: target.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", fault.New(fault.Invalid, "no-kubeconfig",
			"No kubeconfig with a current context was found in %v. Pass --kubeconfig or --context, or try \"nodeyard demo\", which needs no cluster.",
			rules.GetLoadingPrecedence())
	}
	if err != nil {
		return nil, "", errBadKubeconfig(err)
	}
	raw, err := loader.RawConfig()
	return config, cmp.Or(target.Context, raw.CurrentContext, InClusterContext), err
}

// Check asks the cluster for its ID, and whether its nodes and pods can be followed.
func (c *Connection) Check(ctx context.Context) error {
	timeout := connectTimeout
	if c.Config.ExecProvider != nil {
		timeout = pluginTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	core := c.Client.CoreV1()
	if err := canFollow(ctx, c, "nodes", core.Nodes()); err != nil {
		return err
	}
	if err := canFollow(ctx, c, "pods", core.Pods("")); err != nil {
		return err
	}
	system, err := core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return c.Explain(err, "get", "namespaces (kube-system, whose UID identifies the cluster)")
	}
	c.ID = string(system.UID)
	return nil
}

func canFollow[L objectList](ctx context.Context, c *Connection, resource string, source listWatcher[L]) error {
	list, err := source.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return c.Explain(err, "list", resource)
	}
	watcher, err := source.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return c.Explain(err, "watch", resource)
	}
	watcher.Stop()
	return nil
}

type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	// A review is posted, but changes nothing.
	isReview := request.Method == http.MethodPost && (strings.HasSuffix(request.URL.Path, "/apis/authorization.k8s.io/v1/subjectaccessreviews") ||
		strings.HasSuffix(request.URL.Path, "/apis/authentication.k8s.io/v1/tokenreviews"))
	if request.Method != http.MethodGet && !isReview {
		return nil, errors.New("the client is read-only")
	}
	return r.next.RoundTrip(request)
}
