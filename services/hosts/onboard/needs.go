package onboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts"
)

// agentBinary finds the program for a host: a supplied one, or the server's own if it fits.
func (s *Service) agentBinary(on Survey) (string, error) {
	name := "nodeyard-" + on.OS + "-" + on.Architecture
	if supplied := filepath.Join(s.config.BinariesDir, name); s.config.BinariesDir != "" && recipeName.MatchString(name) {
		if _, err := os.Stat(supplied); err == nil {
			return supplied, nil
		}
	}
	if on.OS != runtime.GOOS || on.Architecture != runtime.GOARCH {
		return "", fault.New(fault.Conflict, "no-agent-binary", "The host is %s/%s and this Nodeyard is %s/%s. Put a build named %s in the folder of --agent-binaries-dir.",
			on.OS, on.Architecture, runtime.GOOS, runtime.GOARCH, name)
	}
	return os.Executable()
}

func digestOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// provide makes what a step needs. Withdraw takes back what must not outlive the step.
func (r *run) provide(ctx context.Context, step RecipeStep, s *script, log *transcript) (withdraw func(), err error) {
	withdraw = func() {}
	switch step.Needs {
	case AgentBinary:
		s.upload = r.binary
	case AgentToken:
		token, err := r.hosts.IssueToken(ctx, r.caller, r.Host, "")
		_, secret, _ := strings.Cut(token, ":")
		log.hide(secret)
		s.variables = append(s.variables, variable{"AGENT_TOKEN", token})
		s.agentTokenHash = hosts.HashToken(token)
		return withdraw, err
	case JoinToken:
		return r.provideJoin(ctx, step.timeout(), s, log)
	}
	return withdraw, nil
}

func (r *run) provideJoin(ctx context.Context, lifetime time.Duration, s *script, log *transcript) (withdraw func(), err error) {
	server, authority, err := r.clusterInfo(ctx)
	if err != nil {
		return nil, err
	}
	id, secret := strings.ToLower(rand.Text()[:6]), strings.ToLower(rand.Text()[:16])
	log.hide(secret)
	s.variables = append(s.variables, variable{"JOIN_SERVER", server}, variable{"JOIN_CA_HASH", authority}, variable{"JOIN_TOKEN", id + "." + secret})
	secrets, name := r.conn.Client.CoreV1().Secrets(metav1.NamespaceSystem), "bootstrap-token-"+id
	change := audit.Change{Action: "create-join-token", Target: hosts.Target(r.Host), Detail: "Secret " + name + "."}
	err = r.operations.Do(ctx, r.caller, access.ManageHosts, change, func(ctx context.Context) error {
		if err := r.operations.RBAC.Require(ctx, r.caller, rbac.Create("secrets", metav1.NamespaceSystem)); err != nil {
			return err
		}
		_, err := secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeBootstrapToken,
			StringData: map[string]string{
				"token-id": id, "token-secret": secret, "description": "Nodeyard onboards " + r.Host,
				"expiration":                     r.config.Clock.Now().Add(lifetime).UTC().Format(time.RFC3339),
				"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
				"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return r.conn.Explain(err, "create", "secrets in kube-system")
		}
		return nil
	})
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		if err := secrets.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
			_, _ = fmt.Fprintln(log, "The join token stays until it expires.", r.conn.Explain(err, "delete", "secrets in kube-system"))
		}
	}, err
}

// clusterInfo reads where kubeadm clusters publish their address for nodes, which may not be the one that Nodeyard uses.
func (s *Service) clusterInfo(ctx context.Context) (server, authorityHash string, err error) {
	notKubeadm := fault.New(fault.Conflict, "not-kubeadm", "Cluster %s has no usable cluster-info in kube-public, so kubeadm can't join it.", s.conn.Name)
	info, err := s.conn.Client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", "", notKubeadm
	}
	if err != nil {
		return "", "", s.conn.Explain(err, "get", "configmaps in kube-public")
	}
	config, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil {
		return "", "", notKubeadm.Because(err)
	}
	for _, published := range config.Clusters {
		address, badAddress := url.Parse(published.Server)
		if authorities, err := cert.ParseCertsPEM(published.CertificateAuthorityData); err == nil && badAddress == nil {
			return hostPort(address), fmt.Sprintf("sha256:%x", sha256.Sum256(authorities[0].RawSubjectPublicKeyInfo)), nil
		}
	}
	return "", "", notKubeadm
}

func hostPort(server *url.URL) string {
	return net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))
}
