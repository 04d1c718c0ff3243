package labtest

import (
	_ "embed"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab"
)

// The real metrics-server has a module of its own, since it needs another release of Kubernetes' libraries.
var (
	//go:embed metrics-server.mod
	metricsServerModule []byte
	//go:embed metrics-server.sum
	metricsServerSums []byte
)

// MetricsServer returns the path of that program, which it builds the first time.
func MetricsServer(t testing.TB) string {
	t.Helper()
	Slow(t)
	const program = "metrics-server"
	folder, err := lab.Cached(t.Context(), fmt.Sprintf("%s-%08x", program, crc32.ChecksumIEEE(metricsServerModule)), []string{program}, func(folder string) error {
		err := errors.Join(
			os.MkdirAll(folder, 0o750),
			os.WriteFile(filepath.Join(folder, "go.mod"), metricsServerModule, 0o600),
			os.WriteFile(filepath.Join(folder, "go.sum"), metricsServerSums, 0o600),
		)
		if err != nil {
			return err
		}
		build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-ldflags=-s", "-o", program, "sigs.k8s.io/metrics-server/cmd/metrics-server")
		build.Dir, build.Env = folder, append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w: %s", program, err, output)
		}
		return nil
	})
	Must(t, err)
	return filepath.Join(folder, program)
}
