// Command makeimage is what "make image" runs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"

	"github.com/nodeyard/nodeyard/services/lab/image"
)

// archivedName is what Kubernetes makes of nodeyard:latest.
const archivedName = "docker.io/library/nodeyard:latest"

type command struct {
	Source        string   `default:"." help:"The checkout."`
	Architectures []string `default:"amd64,arm64" help:"As Go names them."`
	LinkerFlags   string   `help:"More flags for the linker, each after a space."`
	Archive       string   `default:"dist/nodeyard-image.tar" help:"The OCI archive to write."`
	Push          string   `placeholder:"REGISTRY/REPOSITORY:TAG" help:"Push it there instead."`
}

func (c command) Run() error {
	if c.Push != "" {
		return c.push(context.Background())
	}
	return c.archive(context.Background())
}

func (c command) push(ctx context.Context) error {
	target, err := image.ParseTarget(c.Push)
	if err != nil {
		return err
	}
	index, err := image.Build(ctx, c.Source, c.LinkerFlags, c.Architectures...)
	if err != nil {
		return err
	}
	if err := image.Push(ctx, index, target); err != nil {
		return err
	}
	digest, err := index.Digest()
	fmt.Printf("Pushed %s@%s\n", target, digest)
	return err
}

func (c command) archive(ctx context.Context) error {
	index, err := image.Build(ctx, c.Source, c.LinkerFlags, c.Architectures...)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.Archive), 0o750); err != nil {
		return err
	}
	file, err := os.Create(c.Archive)
	if err != nil {
		return err
	}
	if err := errors.Join(image.WriteArchive(file, index, archivedName), file.Close()); err != nil {
		return err
	}
	fmt.Println("Wrote", c.Archive)
	return nil
}

func main() {
	parsed := kong.Parse(&command{})
	parsed.FatalIfErrorf(parsed.Run())
}
