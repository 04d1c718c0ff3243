package labtest

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodeyard/nodeyard/services/lab"
)

// Allow is a rule for every API group.
func Allow(verbs string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: strings.Fields(verbs), Resources: resources}
}

// Account makes a service account with just the given rules, and returns its name and credentials.
func (p *Pool) Account(rules ...rbacv1.PolicyRule) (string, *rest.Config) {
	p.T.Helper()
	ctx, name := p.T.Context(), "account-"+strings.ToLower(rand.Text()[:8])
	p.Make(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}})
	p.Make(lab.Grant(name, rbacv1.Subject{Kind: "ServiceAccount", Namespace: p.Name, Name: name}, "", rules...)...)
	token, err := p.Client.CoreV1().ServiceAccounts(p.Name).CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(p.T, err)
	config := rest.CopyConfig(p.Config)
	config.BearerToken = token.Status.Token
	client := kubernetes.NewForConfigOrDie(config)
	Eventually(p.T, "the account's role is in force", func() bool {
		review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: rules[0].Verbs[0], Resource: rules[0].Resources[0]},
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	})
	return name, config
}

// Grant gives a user or a group rules in a namespace, or with none in the whole cluster. It waits until they are in force, and so does revoke until they are not.
func (p *Pool) Grant(kind, subject, namespace string, rules ...rbacv1.PolicyRule) (revoke func()) {
	p.T.Helper()
	ctx, name := p.T.Context(), "grant-"+strings.ToLower(rand.Text()[:8])
	// A rule of its own shows when this very grant is in force.
	p.Make(lab.Grant(name, rbacv1.Subject{Kind: kind, Name: subject}, namespace, append(rules, Allow("get", name))...)...)
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: subject, Groups: []string{subject}, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: name, Namespace: namespace},
	}
	await := func(allowed bool) {
		Eventually(p.T, "the API server has taken the change of "+name+" up", func() bool {
			review, err := p.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed == allowed
		})
	}
	await(true)
	return func() {
		Must(p.T, p.Client.RbacV1().ClusterRoles().Delete(ctx, name, metav1.DeleteOptions{}))
		await(false)
	}
}

// Kubeconfig saves credentials, and returns the file's path.
func Kubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, lab.WriteKubeconfig(path, "test-cluster", config))
	return path
}

// Through puts a proxy before the API server, whose handler sees each request
// first, and returns the credentials for going through it.
func Through(t testing.TB, config *rest.Config, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) *rest.Config {
	t.Helper()
	target, err := url.Parse(config.Host)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	Must(t, err)

	through := rest.CopyConfig(config)
	through.Host, through.CAData = ServeTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	return through
}

// FakeAPIServer serves a handler in place of an API server until the test ends, and returns a client of it.
func FakeAPIServer(t testing.TB, handler http.Handler) (*rest.Config, kubernetes.Interface) {
	config := &rest.Config{QPS: -1}
	config.Host, config.CAData = ServeTLS(t, handler)
	return config, kubernetes.NewForConfigOrDie(config)
}

// ServeTLS serves on loopback until the test ends, and returns the address and its authority.
func ServeTLS(t testing.TB, handler http.Handler) (address string, authority []byte) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// KubectlCommand is the real kubectl, of the lab's version, with a kubeconfig.
func KubectlCommand(t testing.TB, kubeconfig string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := exec.LookPath(Binaries(t).Path("kubectl"))
	if err != nil {
		Missing(t, err)
	}
	return exec.CommandContext(t.Context(), path, append([]string{"--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig)}, args...)...)
}

// Kubectl runs the real kubectl as the cluster's admin.
func (p *Pool) Kubectl(args ...string) string {
	p.T.Helper()
	output, err := KubectlCommand(p.T, p.Kubeconfig, args...).CombinedOutput()
	if err != nil {
		p.T.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return string(output)
}
