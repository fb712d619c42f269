// Package binaries finds, installs or builds the programs that a local cluster runs.
package binaries

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// DefaultVersion is the Kubernetes version used where K8S is not set.
const DefaultVersion = "1.34"

// release is what a build from Go modules uses for one minor version.
type release struct {
	kubernetes string
	// etcd is empty where the version that Kubernetes requires will do.
	etcd string
}

var releases = map[string]release{
	"1.30": {kubernetes: "1.30.3"},
	"1.34": {kubernetes: "1.34.3"},
	"1.37": {kubernetes: "1.37.2", etcd: "3.7.4"},
}

// programs are those that every cluster needs. An install has kube-scheduler too, which few specs do.
var programs = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"}

// Kubernetes returns a folder with etcd, kube-apiserver, kube-controller-manager
// and kubectl: KUBE_BIN_DIR, else the cache, which it fills from conda-forge or
// from Go modules. An empty version means K8S, or else DefaultVersion.
func Kubernetes(ctx context.Context, version string, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBE_BIN_DIR"); dir != "" {
		if lacking := missing(dir); len(lacking) > 0 {
			return "", fmt.Errorf("KUBE_BIN_DIR=%s lacks %s", dir, strings.Join(lacking, ", "))
		}
		return filepath.Abs(dir)
	}

	version = cmp.Or(version, os.Getenv("K8S"), DefaultVersion)
	release, known := releases[version]
	if !known {
		return "", fmt.Errorf("K8S=%s is not one of %s; for another version, set KUBE_BIN_DIR to a folder with %s",
			version, strings.Join(slices.Sorted(maps.Keys(releases)), ", "), strings.Join(programs, ", "))
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	conda := installation(filepath.Join(cache, "conda-"+version))
	built := installation(filepath.Join(cache, "kubernetes-"+release.kubernetes))

	unlock, err := lock(ctx, filepath.Join(cache, version+".lock"), progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	for _, cached := range []installation{conda, built} {
		if cached.complete() {
			return cached.bin(), nil
		}
	}

	if _, err := exec.LookPath("micromamba"); err == nil {
		fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge into %s.\n", version, conda)
		err := conda.fill(func() error { return installFromConda(ctx, version, conda) })
		if err == nil {
			return conda.bin(), nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		fmt.Fprintf(progress, "conda-forge did not supply it: %v\n", err)
	}

	fmt.Fprintf(progress, "Building Kubernetes %s from Go modules into %s.\n"+
		"This happens once, and takes about 15 minutes on two cores. To skip it, set KUBE_BIN_DIR.\n", release.kubernetes, built)
	if err := built.fill(func() error { return buildFromModules(ctx, release, built, progress) }); err != nil {
		return "", fmt.Errorf("building Kubernetes %s: %w", release.kubernetes, err)
	}
	return built.bin(), nil
}

// CacheDir is the folder that keeps installed programs between runs.
func CacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a cache folder: %w", err)
	}
	dir := filepath.Join(base, "sidecarguard")
	return dir, os.MkdirAll(dir, 0o750)
}

func missing(dir string) []string {
	return slices.DeleteFunc(slices.Clone(programs), func(program string) bool {
		info, err := os.Stat(filepath.Join(dir, program))
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}
