//go:build linux && machines

package machines_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/lab/machines"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// likeContainerd2 leaves SystemdCgroup out of the printed defaults, as containerd 2 does.
const likeContainerd2 = `apt-get update && apt-get install -y containerd && cat >/usr/local/bin/containerd <<'SCRIPT' && chmod +x /usr/local/bin/containerd
#!/bin/sh
if [ "$*" = "config default" ]; then /usr/bin/containerd "$@" | grep -v SystemdCgroup; else exec /usr/bin/containerd "$@"; fi
SCRIPT`

func (r rack) install(g *machines.Guest, recipe string) {
	r.T.Helper()
	r.ana.Onboard(g.Name, recipe, onboard.SSH{Address: g.Address, PrivateKey: g.PrivateKey, HostKey: g.HostKey}).Is(http.StatusAccepted)
}

// awaitLog waits until a step of a guest's onboarding has printed the words.
func (r rack) awaitLog(g *machines.Guest, words string) {
	r.T.Helper()
	var run harness.Answer
	labtest.Soon(func() bool {
		run = r.ana.Get("/api/v1/hosts/" + g.Name + "/onboarding")
		return strings.Contains(run.Body, words) || harness.Decoded[api.Onboarding](run).State == onboard.Failed
	})
	if !strings.Contains(run.Body, words) {
		r.T.Fatalf("no step said %q: %s", words, run.Body)
	}
}

// testOnboarding takes the first guest through a rejected repository and a failed join. The second has a containerd already.
func testOnboarding(t *testing.T, r rack) {
	for _, g := range r.guests() {
		r.awaitOn(g, "grep -q /dev/vda2 /proc/swaps")
		labtest.Must(t, g.InstallPodNetwork(t.Context()))
		r.ana.AddHost(g.Name, `,"roles":["compute"],"labels":{"rack":"r9"}`)
	}

	r.badSignature.Store(true)
	r.install(r.first, "kubeadm-worker")
	r.on(r.second, likeContainerd2)
	r.awaitLog(r.first, "apt rejects the repository http://192.0.2.1/kubernetes/")
	r.ana.FollowOnboarding(r.first.Name, onboard.Failed, "kubelet and kubeadm")
	r.awaitLog(r.first, "BADSIG")
	r.on(r.first, "test ! -e /etc/apt/sources.list.d/kubernetes.list")
	r.badSignature.Store(false)

	// No certificate is approved yet, so both joins hang.
	r.install(r.first, "kubeadm-worker")
	r.install(r.second, "kubeadm-worker")
	r.awaitLog(r.first, "Starting the kubelet")
	r.awaitOn(r.first, "test -e /etc/kubernetes/pki/ca.crt -a -e /etc/kubernetes/kubelet.conf")
	r.ana.Post("/api/v1/hosts/"+r.first.Name+"/onboarding/cancel", "")
	r.ana.FollowOnboarding(r.first.Name, onboard.Failed, "ancelled")
	r.install(r.first, "kubeadm-worker")
	r.awaitLog(r.first, "Removing /etc/kubernetes/kubelet.conf, which a failed join has left.")
	r.ApproveJoiningKubelets()

	for _, g := range r.guests() {
		r.ana.FollowOnboarding(g.Name, onboard.Succeeded, "")
		r.install(g, "agent")
	}
	for _, g := range r.guests() {
		r.ana.FollowOnboarding(g.Name, onboard.Succeeded, "")
		r.checkInstalled(g)
	}
	r.importBusybox()
}

func (r rack) checkInstalled(g *machines.Guest) {
	r.T.Helper()
	r.awaitSchedulable(g)
	r.ana.AwaitStatus(g.Name, hosts.Running)
	r.on(g, "systemctl is-active nodeyard-agent")
	r.on(g, "containerd config dump | grep 'SystemdCgroup = true'")
	r.on(g, "! grep /dev/ /proc/swaps")
	if labels := r.ReadNode(g.Name).Labels; labels["rack"] != "r9" {
		r.T.Errorf("%s has the labels %v", g.Name, labels)
	}
}
