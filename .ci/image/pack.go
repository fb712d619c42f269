package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A number, so that a kubelet can verify runAsNonRoot. config/image/Dockerfile has the same.
const user = "65532:65532"

// pack makes an image that holds one file and runs it.
func pack(file string, platform v1.Platform, version string) (v1.Image, error) {
	binary, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	program := filepath.Base(file)
	var content bytes.Buffer
	files := tar.NewWriter(&content)
	if err := errors.Join(addFile(files, program, 0o755, binary), files.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: []string{"/" + program},
			Labels:     map[string]string{"org.opencontainers.image.title": program, "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// writeArchive writes an OCI layout as one tar file.
func writeArchive(file string, tag name.Tag, index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	// containerd imports under this name, and a kubelet asks for Docker Hub's images as docker.io.
	imported := strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	err = store.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          imported,
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}))
	if err != nil {
		return err
	}

	out, err := os.Create(file)
	if err != nil {
		return err
	}
	files, stored := tar.NewWriter(out), os.DirFS(dir)
	err = fs.WalkDir(stored, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(stored, path)
		if err != nil {
			return err
		}
		return addFile(files, path, 0o644, content)
	})
	return errors.Join(err, files.Close(), out.Close())
}

// addFile records neither owner nor time, which would differ from build to build.
func addFile(files *tar.Writer, path string, mode int64, content []byte) error {
	if err := files.WriteHeader(&tar.Header{Name: path, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := files.Write(content)
	return err
}
