// Command image packs static binaries into a container image, with no daemon and
// no base image. The same binaries always give the same digest.
//
//	image -name NAME[:TAG] [-archive FILE] [-push] ARCH=BINARY...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	reference := flag.String("name", "", "the image's name and tag")
	archive := flag.String("archive", "", "write an OCI archive to this file")
	push := flag.Bool("push", false, "push to the registry in the name, with Docker's or Podman's login")
	flag.Parse()
	if err := run(context.Background(), *reference, *archive, *push, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, reference, archive string, push bool, binaries []string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return fmt.Errorf("-name %q: %w", reference, err)
	}
	if push && !strings.Contains(reference, "/") {
		return fmt.Errorf("%s names no registry: write one like registry.example.com/%[1]s", reference)
	}
	if len(binaries) == 0 {
		return errors.New("no binaries: name each as ARCH=FILE")
	}
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		architecture, file, found := strings.Cut(binary, "=")
		if !found {
			return fmt.Errorf("%q is not ARCH=FILE", binary)
		}
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := pack(file, platform, tag.TagStr())
		if err != nil {
			return fmt.Errorf("packing %s: %w", file, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}

	if archive != "" {
		if err := writeArchive(archive, tag, index); err != nil {
			return fmt.Errorf("writing %s: %w", archive, err)
		}
	}
	if push {
		if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", reference, err)
		}
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s@%s\n", reference, digest)
	return err
}
