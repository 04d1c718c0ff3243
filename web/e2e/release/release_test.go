//go:build linux && release

// Package release_test makes a release as a user does, and installs it.
package release_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func run(t *testing.T, dir string, stdin io.Reader, words ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	command.Dir, command.Stdin = dir, stdin
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func TestOneCommandReleasesOneVersionAndTheChartInstallsFromTheRegistry(t *testing.T) {
	const version, platform = "1.2.3-test", "linux-" + runtime.GOARCH
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	pool, dist := labtest.NewPool(t, labtest.Full(t)), t.TempDir()
	pool.Node()
	target := server.Listener.Addr().String() + "/team"
	t.Setenv("KUBECONFIG", pool.Kubeconfig)
	t.Setenv("HELM_CACHE_HOME", t.TempDir())

	if output, err := exec.CommandContext(t.Context(), "make", "-C", harness.InProject("."), "release", "REGISTRY=team", "VERSION="+version).CombinedOutput(); err == nil {
		t.Fatalf("a release goes to a registry that nobody has named: %s", output)
	}
	// The lab provisions no volume, and its kubelets run no image.
	values := harness.WriteFile(t, "values.yaml", "etcd: {endpoints: [http://etcd]}")
	notes := run(t, harness.InProject("."), nil, "make", "install", "REGISTRY="+target, "VERSION="+version, "PLATFORMS="+platform, "DIST="+dist, "VALUES="+values)
	for _, want := range []string{"STATUS: deployed", "kubectl -n nodeyard port-forward svc/nodeyard 8080:80", "kubectl -n nodeyard logs deploy/nodeyard | grep 'Sign in'", "It is read-only"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the install doesn't say %s: %s", want, notes)
		}
	}

	if checked := run(t, dist, nil, "shasum", "-c", "SHA256SUMS"); strings.Count(checked, ": OK") != 2 {
		t.Errorf("the checksums give %s", checked)
	}
	fromArchive, fromImage := t.TempDir(), t.TempDir()
	run(t, fromArchive, nil, "tar", "-xzf", filepath.Join(dist, "nodeyard-"+platform+".tar.gz"))
	installed := pool.Kubectl("get", "pods", "-n", "nodeyard", "-o", "jsonpath={.items[0].spec.containers[0].image}")
	image, err := crane.Pull(installed, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	labtest.Must(t, err)
	run(t, fromImage, mutate.Extract(image), "tar", "-xf", "-", "nodeyard")
	release, err := harness.Helm(t, "get", "metadata", "nodeyard", "-n", "nodeyard")
	labtest.Must(t, err)

	for want, got := range map[string]string{
		target + "/nodeyard:" + version: installed,
		"\nVERSION: " + version:         release,
		"APP_VERSION: " + version:       release,
		"nodeyard " + version + " go":   run(t, "", nil, filepath.Join(fromArchive, "kubectl-nodeyard"), "version"),
		version + " go":                 run(t, "", nil, filepath.Join(fromImage, "nodeyard"), "version"),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
