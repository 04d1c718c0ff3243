package main

import (
	"bytes"
	"debug/elf"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/nodeyard/nodeyard/services/lab/image"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// smallProgram stands for Nodeyard, which takes minutes to compile for another architecture.
func smallProgram(t *testing.T) command {
	labtest.Slow(t)
	source := t.TempDir()
	labtest.Must(t, os.WriteFile(filepath.Join(source, "go.mod"), []byte("module small\n"), 0o600))
	labtest.Must(t, os.WriteFile(filepath.Join(source, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	return command{Source: source, Architectures: []string{"amd64", "arm64"}}
}

// checkPlatforms checks that the index is valid, and that each platform has a program of its own kind.
func checkPlatforms(t *testing.T, index v1.ImageIndex) {
	t.Helper()
	labtest.Must(t, validate.Index(index))
	manifest, err := index.IndexManifest()
	labtest.Must(t, err)
	var got []string
	for _, entry := range manifest.Manifests {
		one, err := index.Image(entry.Digest)
		labtest.Must(t, err)
		extract := exec.CommandContext(t.Context(), "tar", "-xOf", "-", "nodeyard")
		extract.Stdin = mutate.Extract(one)
		content, err := extract.Output()
		labtest.Must(t, err)
		program, err := elf.NewFile(bytes.NewReader(content))
		labtest.Must(t, err)
		got = append(got, fmt.Sprint(entry.Platform, " ", program.Machine))
	}
	if want := "[linux/amd64 EM_X86_64 linux/arm64 EM_AARCH64]"; fmt.Sprint(got) != want {
		t.Errorf("it holds %s, want %s", got, want)
	}
}

func TestTheArchiveHoldsEachArchitecture(t *testing.T) {
	c, unpacked := smallProgram(t), t.TempDir()
	c.Archive = filepath.Join(t.TempDir(), "new", "image.tar")
	labtest.Must(t, c.Run())

	labtest.Must(t, exec.CommandContext(t.Context(), "tar", "-xf", c.Archive, "-C", unpacked).Run())
	top, err := layout.ImageIndexFromPath(unpacked)
	labtest.Must(t, err)
	manifest, err := top.IndexManifest()
	labtest.Must(t, err)
	index, err := top.ImageIndex(manifest.Manifests[0].Digest)
	labtest.Must(t, err)
	checkPlatforms(t, index)
}

func TestAPushSignsInWithDockersConfiguration(t *testing.T) {
	c, stored := smallProgram(t), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		stored.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, dockerConfig := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dockerConfig)
	c.Push = host + "/team/nodeyard:1"

	if err := c.Run(); err == nil || !strings.Contains(err.Error(), "401") {
		t.Fatalf("without a password: %v", err)
	}
	login := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ana:secret")))
	labtest.Must(t, os.WriteFile(filepath.Join(dockerConfig, "config.json"), login, 0o600))
	labtest.Must(t, c.Run())

	target, err := image.ParseTarget(c.Push)
	labtest.Must(t, err)
	index, err := remote.Index(target, remote.WithAuth(&authn.Basic{Username: "ana", Password: "secret"}))
	labtest.Must(t, err)
	checkPlatforms(t, index)
}
