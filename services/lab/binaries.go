package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const defaultVersion = "1.34.3"

var servers = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// ErrNoControlPlane means that the Kubernetes servers can't be had on this machine.
var ErrNoControlPlane = errors.New("no Kubernetes control plane is available")

// Binaries is a folder that holds the Kubernetes servers.
type Binaries string

// Path is where the named program is, or would be.
func (b Binaries) Path(name string) string { return filepath.Join(string(b), name) }

func (b Binaries) complete() bool {
	for _, name := range servers {
		if _, err := exec.LookPath(b.Path(name)); err != nil {
			return false
		}
	}
	return true
}

// FindBinaries looks in NODEYARD_KUBE_BIN, on PATH and in the user's cache,
// and otherwise fills the cache from conda-forge or Kubernetes' own downloads.
func FindBinaries(ctx context.Context, progress io.Writer) (Binaries, error) {
	if dir := Binaries(os.Getenv("NODEYARD_KUBE_BIN")); dir != "" {
		if !dir.complete() {
			return "", fmt.Errorf("NODEYARD_KUBE_BIN is %s, which lacks one of %v", dir, servers)
		}
		return dir, nil
	}
	version := os.Getenv("NODEYARD_KUBE_VERSION")
	if path, err := exec.LookPath(servers[0]); err == nil && version == "" {
		if dir := Binaries(filepath.Dir(path)); dir.complete() {
			return dir, nil
		}
	}
	dir, err := cached(ctx, cmp.Or(version, defaultVersion), progress)
	if err != nil {
		return "", fmt.Errorf("%w: %w\nInstall micromamba, or set NODEYARD_KUBE_BIN to a folder with %v. "+
			"Or create a cluster with kind (https://kind.sigs.k8s.io) and run nodeyard without \"demo\"",
			ErrNoControlPlane, err, servers)
	}
	return dir, nil
}

func cached(ctx context.Context, version string, progress io.Writer) (Binaries, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "nodeyard", "kubernetes-"+version)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o750); err != nil {
		return "", err
	}
	// Test packages start side by side, and must not see half an installation.
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()

	dir, marker := Binaries(filepath.Join(prefix, "bin")), filepath.Join(prefix, ".complete")
	if _, err := os.Stat(marker); err == nil && dir.complete() {
		return dir, nil
	}
	var failures []error
	for _, install := range []func(context.Context, string, string, io.Writer) error{fromConda, fromRelease} {
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		err := install(ctx, prefix, version, progress)
		if err == nil && dir.complete() {
			return dir, os.WriteFile(marker, nil, 0o600)
		}
		failures = append(failures, cmp.Or(err, errors.New("the package holds no servers for this system")))
	}
	return "", errors.Join(failures...)
}

func fromConda(ctx context.Context, prefix, version string, progress io.Writer) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		_, _ = fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge into %s\n", version, prefix)
		output, err := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+version, "kubernetes-client="+version).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s failed: %w: %s", tool, err, lastLines(output, 3))
		}
		return nil
	}
	return errors.New("micromamba, mamba and conda are not on PATH")
}

func fromRelease(ctx context.Context, prefix, version string, progress io.Writer) error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the official servers are built for Linux only, not %s", runtime.GOOS)
	}
	release := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/", version, runtime.GOARCH)
	for _, name := range append([]string{"kubectl", "kubeadm"}, servers...) {
		_, _ = fmt.Fprintf(progress, "Downloading %s %s\n", name, version)
		if err := download(ctx, release+name, filepath.Join(prefix, "bin", name)); err != nil {
			return err
		}
	}
	return nil
}
