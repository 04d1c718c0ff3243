package image

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// File is one entry of an image. A folder's path ends in a slash.
type File struct {
	Path string
	Mode int64
	// Owner is both its user and its group.
	Owner   int
	Content []byte
	// LinkTo makes it a symbolic link.
	LinkTo string
}

// FromFiles makes a Linux image of one layer. It holds no times, so the same files give the same digest.
func FromFiles(architecture string, config v1.Config, files ...File) (v1.Image, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range files {
		header := &tar.Header{Name: file.Path, Mode: file.Mode, Uid: file.Owner, Gid: file.Owner, Size: int64(len(file.Content))}
		if file.LinkTo != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.LinkTo
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Index lists images by their platforms.
func Index(images ...v1.Image) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		file, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: file.Platform()}})
	}
	return index, nil
}

// WriteArchive writes an OCI archive, from which containerd imports the image under the given name.
func WriteArchive(w io.Writer, index v1.ImageIndex, imageName string) error {
	folder, err := os.MkdirTemp("", "nodeyard-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"io.containerd.image.name": imageName, "org.opencontainers.image.ref.name": imageName}
	if err := path.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return err
	}
	return archive.Close()
}

// ParseTarget refuses a name without a registry, which would else go to a public one.
func ParseTarget(target string) (name.Tag, error) {
	tag, err := name.NewTag(target, name.StrictValidation)
	if err != nil {
		return tag, fmt.Errorf("%q must name a registry, a repository and a tag, as registry.example.com/nodeyard:1 does: %w", target, err)
	}
	return tag, nil
}

// Push signs in as Docker's or Podman's configuration says.
func Push(ctx context.Context, index v1.ImageIndex, target name.Tag) error {
	return remote.WriteIndex(target, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
