//go:build linux

package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// The recipe's own last steps run, with a kubeadm that stops after its discovery: the rest would start a kubelet.
func TestRealKubeadmAcceptsTheJoinTokenAndTheNodeGetsItsLabels(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	h := startSSHHost(t, 0)
	kubeadm, err := os.ReadFile(harness.FindProgram(t, labtest.Binaries(t).Path("kubeadm")))
	labtest.Must(t, err)
	h.write("kubeadm", string(kubeadm))
	h.write("shim", "#!/bin/sh\nshift; echo \"$@\"; PATH=/nowhere exec /srv/kubeadm join phase preflight \"$@\" --ignore-preflight-errors=all -v=1\n")
	builtIn, err := os.ReadFile(harness.InProject("services/hosts/onboard/recipes/kubeadm-worker.yaml"))
	labtest.Must(t, err)
	_, lastSteps, _ := strings.Cut(string(builtIn), "  - name: join\n")
	ana := harness.Serve(t, pool.Kubeconfig, recipes(t, "name: join\nsteps:\n  - {name: shim, run: 'chmod +x /srv/kubeadm; install /srv/shim /usr/local/bin/kubeadm'}\n  - name: join\n"+lastSteps)...).As(harness.Admin)
	name := pool.Name + "-n0"
	ana.AddHost(name, `,"roles":["compute"],"labels":{"rack":"r9"}`)

	ana.Onboard(name, "join", h.login()).IsProblem(http.StatusConflict, "not-kubeadm")
	pool.PublishAsKubeadmDoes()
	labtest.Must(t, os.MkdirAll(filepath.Join(h.folder, "etc/kubernetes"), 0o700))
	h.write("etc/kubernetes/kubelet.conf", "clusters:\n- cluster:\n    server: https://192.0.2.1:6443\n")
	ana.Onboard(name, "join", h.login()).IsProblem(http.StatusConflict, "other-cluster", "192.0.2.1")
	labtest.Must(t, os.Remove(filepath.Join(h.folder, "etc/kubernetes/kubelet.conf")))
	ana.Onboard(name, "join", h.login()).Is(http.StatusAccepted)
	labtest.Eventually(t, "it waits for the Node, or has failed", func() bool {
		return regexp.MustCompile(`Node to register|"state":"failed"`).MatchString(ana.Get("/api/v1/hosts/" + name + "/onboarding").Body)
	})
	pool.Node()
	log := ana.FollowOnboarding(name, onboard.Succeeded, "").Steps[1].Log

	if !strings.Contains(log, "validates against pinned roots") || !strings.Contains(log, ".[hidden] --discovery") {
		t.Errorf("kubeadm said:\n%s", log)
	}
	if secrets := pool.Kubectl("get", "secrets", "-n", "kube-system"); strings.Contains(secrets, "bootstrap-token") || pool.ReadNode(name).Labels["rack"] != "r9" {
		t.Errorf("the token is left, or the labels are missing: %s", secrets)
	}
}
