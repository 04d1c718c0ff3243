package image

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestATargetMustNameItsRegistry(t *testing.T) {
	for target, good := range map[string]bool{
		"registry.example.com/nodeyard:1": true, "127.0.0.1:5000/team/nodeyard:v1.2": true,
		"nodeyard:1": false, "team/nodeyard:1": false, "registry.example.com/nodeyard": false, "registry.example.com/Node Yard:1": false,
	} {
		if _, err := ParseTarget(target); (err == nil) != good {
			t.Errorf("%s: %v", target, err)
		}
	}
}

// readLastStage returns what a Dockerfile's last stage sets, and each path that it copies with its owner.
func readLastStage(t *testing.T, dockerfile string) (config v1.Config, copied []string) {
	_, stage, _ := strings.Cut(dockerfile, "FROM scratch\n")
	for line := range strings.Lines(stage) {
		words := strings.Fields(line)
		switch instruction, last := words[0], words[len(words)-1]; instruction {
		case "COPY":
			owner, chowned := strings.CutPrefix(words[2], "--chown=")
			if !chowned {
				owner = "0:0"
			}
			if strings.HasSuffix(last, "/") {
				last += path.Base(words[len(words)-2])
			}
			copied = append(copied, last+" "+owner)
		case "USER":
			config.User = last
		case "ENV":
			config.Env = append(config.Env, words[1:]...)
		case "VOLUME":
			config.Volumes = map[string]struct{}{last: {}}
		case "EXPOSE":
			config.ExposedPorts = map[string]struct{}{last + "/tcp": {}}
		case "ENTRYPOINT":
			labtest.Must(t, json.Unmarshal([]byte(last), &config.Entrypoint))
		default:
			t.Errorf("the image has nothing for %s", line)
		}
	}
	slices.Sort(copied)
	return config, copied
}

// listFiles leaves out the folders that only root's files imply.
func listFiles(t *testing.T, image v1.Image) (files []string) {
	archive := tar.NewReader(mutate.Extract(image))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			slices.Sort(files)
			return files
		}
		labtest.Must(t, err)
		// The Dockerfile copies a link by its folder, since COPY would follow the link itself.
		if header.Typeflag == tar.TypeSymlink {
			header.Name = path.Dir(header.Name)
		}
		if header.Size > 0 || header.Linkname != "" || header.Uid != 0 {
			files = append(files, fmt.Sprintf("/%s %d:%d", path.Clean(header.Name), header.Uid, header.Gid))
		}
	}
}

func TestTheDockerfileMakesTheSameImage(t *testing.T) {
	labtest.Slow(t)
	source := t.TempDir()
	labtest.Must(t, os.WriteFile(filepath.Join(source, "go.mod"), []byte("module small\n"), 0o600))
	labtest.Must(t, os.WriteFile(filepath.Join(source, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	index, err := Build(t.Context(), source, "", "amd64")
	labtest.Must(t, err)
	manifest, err := index.IndexManifest()
	labtest.Must(t, err)
	built, err := index.Image(manifest.Manifests[0].Digest)
	labtest.Must(t, err)
	file, err := built.ConfigFile()
	labtest.Must(t, err)
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	labtest.Must(t, err)

	config, copied := readLastStage(t, string(dockerfile))
	if diff := cmp.Diff(config, file.Config); diff != "" {
		t.Errorf("the settings (-Dockerfile +image):\n%s", diff)
	}
	if files := listFiles(t, built); !slices.Equal(copied, files) {
		t.Errorf("the Dockerfile copies %q, and the image has %q", copied, files)
	}
	if want := "ln -s /nodeyard /out/bin/nsenter"; !strings.Contains(string(dockerfile), want) {
		t.Errorf("the Dockerfile doesn't run %s", want)
	}
	if want := "CGO_ENABLED=0 GOARCH=$TARGETARCH go " + strings.Join(buildArgs, " ") + " -o "; !strings.Contains(string(dockerfile), want) {
		t.Errorf("the Dockerfile doesn't run %s", want)
	}
}
