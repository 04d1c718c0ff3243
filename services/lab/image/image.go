// Package image builds Nodeyard's container image without a container engine. The server doesn't import it.
package image

import (
	"context"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const userID = 65532

// A test keeps the Dockerfile equal to these.
var (
	buildArgs = []string{"build", "-trimpath", "-ldflags=-s"}
	config    = v1.Config{
		User:         fmt.Sprintf("%d:%d", userID, userID),
		Env:          []string{"NODEYARD_LISTEN=:8080", "NODEYARD_DATA_DIR=/data/nodeyard"},
		Volumes:      map[string]struct{}{"/data": {}},
		ExposedPorts: map[string]struct{}{"8080/tcp": {}},
		Entrypoint:   []string{"/nodeyard"},
	}
)

// Build compiles the program in a folder for Linux on each architecture, and returns one image for all of them. Any linkerFlags begin with a space.
func Build(ctx context.Context, source, linkerFlags string, architectures ...string) (v1.ImageIndex, error) {
	var images []v1.Image
	for _, architecture := range architectures {
		program, err := compile(ctx, source, linkerFlags, architecture)
		if err != nil {
			return nil, err
		}
		image, err := FromFiles(architecture, config,
			// The pods of actions enter the host through this link.
			File{Path: "bin/", Mode: 0o755}, File{Path: "bin/nsenter", Mode: 0o777, LinkTo: "/nodeyard"},
			File{Path: "data/", Mode: 0o755, Owner: userID},
			File{Path: "etc/", Mode: 0o755}, File{Path: "etc/ssl/", Mode: 0o755}, File{Path: "etc/ssl/certs/", Mode: 0o755},
			File{Path: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: publicAuthorities()},
			File{Path: "nodeyard", Mode: 0o755, Content: program},
		)
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	return Index(images...)
}

func compile(ctx context.Context, source, linkerFlags, architecture string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "nodeyard-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	program := filepath.Join(folder, "nodeyard")
	build := exec.CommandContext(ctx, "go", buildArgs...)
	build.Args[len(build.Args)-1] += linkerFlags
	build.Args = append(build.Args, "-o", program, ".")
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building for %s: %w: %s", architecture, err, output)
	}
	return os.ReadFile(program)
}

// publicAuthorities are Mozilla's. The building machine's own list may hold private ones.
func publicAuthorities() (list []byte) {
	for root := range bundle.Roots() {
		// A PEM file can't say that an authority is trusted only in part.
		if root.Constraint == nil {
			list = append(list, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return list
}
