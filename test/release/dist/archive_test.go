package dist_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// imagesIn reads an OCI archive's images: for each architecture, its files by name.
func imagesIn(archive []byte) map[string]map[string][]byte {
	GinkgoHelper()
	type descriptor struct {
		Digest   string
		Platform struct{ Architecture string }
	}
	files := untar(bytes.NewReader(archive))
	blob := func(d descriptor) []byte { return files["blobs/"+strings.Replace(d.Digest, ":", "/", 1)] }
	parse := func(content []byte) (document struct{ Manifests, Layers []descriptor }) {
		Expect(json.Unmarshal(content, &document)).To(Succeed())
		return document
	}

	images := map[string]map[string][]byte{}
	for _, image := range parse(blob(parse(files["index.json"]).Manifests[0])).Manifests {
		layers := parse(blob(image)).Layers
		Expect(layers).To(HaveLen(1))
		images[image.Platform.Architecture] = untar(shell.Must(gzip.NewReader(bytes.NewReader(blob(layers[0])))))
	}
	return images
}

func untar(archive io.Reader) map[string][]byte {
	GinkgoHelper()
	files, reader := map[string][]byte{}, tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		Expect(err).NotTo(HaveOccurred())
		files[header.Name] = shell.Must(io.ReadAll(reader))
	}
}
