//go:build linux

package web_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/onboard"
)

// publishAsKubeadmDoes gives the lab what "kubeadm init" leaves for joining nodes.
func publishAsKubeadmDoes(pool *labtest.Pool) {
	chain, err := cert.ParseCertsPEM(pool.Config.CAData)
	labtest.Must(pool.T, err)
	authority, err := cert.EncodeCertificates(chain[len(chain)-1])
	labtest.Must(pool.T, err)
	for _, object := range [][4]string{
		{"kube-public", "cluster-info", "kubeconfig", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","clusters":[{"name":"","cluster":{"server":%q,"certificate-authority-data":%q}}]}`,
			pool.Config.Host, base64.StdEncoding.EncodeToString(authority))},
		{"kube-system", "kubeadm-config", "ClusterConfiguration", `{"apiVersion":"kubeadm.k8s.io/v1beta3","kind":"ClusterConfiguration","kubernetesVersion":"v1.34.3"}`},
		{"kube-system", "kubelet-config", "kubelet", `{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration"}`},
	} {
		reader, named := "system:bootstrappers:kubeadm:default-node-token", metav1.ObjectMeta{Namespace: object[0], Name: object[1]}
		if object[0] == "kube-public" {
			reader = "system:unauthenticated"
		}
		pool.Make(
			&corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{object[2]: object[3]}},
			&rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{labtest.Allow("get", "configmaps")}},
			&rbacv1.RoleBinding{ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: reader}}},
		)
	}
}

// The recipe's own last steps run, with a kubeadm that stops after its discovery: the rest would start a kubelet.
func TestRealKubeadmAcceptsTheJoinTokenAndTheNodeGetsItsLabels(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	h := startSSHHost(t, 0)
	kubeadm, err := os.ReadFile(findProgram(t, labtest.Binaries(t).Path("kubeadm")))
	labtest.Must(t, err)
	h.write("kubeadm", string(kubeadm))
	h.write("shim", "#!/bin/sh\nshift; echo \"$@\"; PATH=/nowhere exec /srv/kubeadm join phase preflight \"$@\" --ignore-preflight-errors=all -v=1\n")
	builtIn, err := os.ReadFile("../services/onboard/recipes/kubeadm-worker.yaml")
	labtest.Must(t, err)
	_, lastSteps, _ := strings.Cut(string(builtIn), "  - name: join\n")
	ana := serve(t, pool.Kubeconfig, recipes(t, "name: join\nsteps:\n  - {name: shim, run: 'chmod +x /srv/kubeadm; install /srv/shim /usr/local/bin/kubeadm'}\n  - name: join\n"+lastSteps)...).as(admin)
	name := pool.Name + "-n0"
	ana.addHost(name, `,"roles":["compute"],"labels":{"rack":"r9"}`)

	ana.onboard(name, "join", h.login()).isProblem(http.StatusConflict, "not-kubeadm")
	publishAsKubeadmDoes(pool)
	labtest.Must(t, os.MkdirAll(filepath.Join(h.folder, "etc/kubernetes"), 0o700))
	h.write("etc/kubernetes/kubelet.conf", "clusters:\n- cluster:\n    server: https://192.0.2.1:6443\n")
	ana.onboard(name, "join", h.login()).isProblem(http.StatusConflict, "other-cluster", "192.0.2.1")
	labtest.Must(t, os.Remove(filepath.Join(h.folder, "etc/kubernetes/kubelet.conf")))
	ana.onboard(name, "join", h.login()).is(http.StatusAccepted)
	labtest.Eventually(t, "it waits for the Node, or has failed", func() bool {
		return regexp.MustCompile(`Node to register|"state":"failed"`).MatchString(ana.get("/api/v1/hosts/" + name + "/onboarding").body)
	})
	pool.Node()
	log := ana.followOnboarding(name, onboard.Succeeded, "").Steps[1].Log

	if !strings.Contains(log, "validates against pinned roots") || !strings.Contains(log, ".[hidden] --discovery") {
		t.Errorf("kubeadm said:\n%s", log)
	}
	if secrets := pool.Kubectl("get", "secrets", "-n", "kube-system"); strings.Contains(secrets, "bootstrap-token") || pool.ReadNode(name).Labels["rack"] != "r9" {
		t.Errorf("the token is left, or the labels are missing: %s", secrets)
	}
}
