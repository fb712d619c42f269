package binaries_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Like the real one, it has put every program in place before it is done.
const micromamba = `#!/bin/sh
PATH=/usr/bin:/bin
echo "$@" >>"$HOME/calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for program in etcd kube-apiserver kube-controller-manager kubectl; do cp "$0" "$2/bin/$program"; done
[ ! -e "$HOME/interrupt" ]
`

// newMachine has an empty cache, the micromamba above, and no Go.
func newMachine(t *testing.T) (home string, installs func() []string) {
	t.Helper()
	home = t.TempDir()
	for key, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "PATH": home, "K8S": "", "KUBE_BIN_DIR": ""} {
		t.Setenv(key, value)
	}
	NewWithT(t).Expect(os.WriteFile(filepath.Join(home, "micromamba"), []byte(micromamba), 0o700)).To(Succeed())
	return home, func() []string {
		calls, err := os.ReadFile(filepath.Join(home, "calls"))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return strings.Split(strings.TrimSpace(string(calls)), "\n")
	}
}

func TestConcurrentCallersShareOneInstall(t *testing.T) {
	g := NewWithT(t)
	_, installs := newMachine(t)
	t.Setenv("K8S", "1.30")

	dirs, errs := make([]string, 4), make([]error, 4)
	var callers sync.WaitGroup
	for i := range dirs {
		callers.Go(func() { dirs[i], errs[i] = binaries.Kubernetes(t.Context(), "", io.Discard) })
	}
	callers.Wait()

	g.Expect(errs).To(HaveEach(Succeed()))
	g.Expect(dirs).To(HaveEach(HaveSuffix("sidecarguard/conda-1.30/bin")))
	g.Expect(installs()).To(ConsistOf(ContainSubstring("kubernetes-server=1.30")))
}

func TestAnInterruptedInstallIsNotTrusted(t *testing.T) {
	g := NewWithT(t)
	home, installs := newMachine(t)
	interrupt := filepath.Join(home, "interrupt")
	g.Expect(os.WriteFile(interrupt, nil, 0o600)).To(Succeed())

	var progress strings.Builder
	_, err := binaries.Kubernetes(t.Context(), "", &progress)
	g.Expect(err).To(MatchError(ContainSubstring("building Kubernetes 1.34")), "it goes on to Go modules")
	g.Expect(progress.String()).To(ContainSubstring("minutes"))

	g.Expect(os.Remove(interrupt)).To(Succeed())
	g.Expect(binaries.Kubernetes(t.Context(), "", io.Discard)).To(HaveSuffix("conda-1.34/bin"))
	g.Expect(installs()).To(HaveLen(2))
}

func TestANamedFolderComesFirstAndMustBeComplete(t *testing.T) {
	g := NewWithT(t)
	home, _ := newMachine(t)
	t.Setenv("KUBE_BIN_DIR", home)
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl"} {
		g.Expect(os.WriteFile(filepath.Join(home, program), nil, 0o700)).To(Succeed())
	}
	_, err := binaries.Kubernetes(t.Context(), "", io.Discard)
	g.Expect(err).To(MatchError(HaveSuffix("lacks kube-controller-manager")))

	g.Expect(os.WriteFile(filepath.Join(home, "kube-controller-manager"), nil, 0o700)).To(Succeed())
	g.Expect(binaries.Kubernetes(t.Context(), "", io.Discard)).To(Equal(home))
}

func TestAnUnknownVersionNamesTheKnownOnes(t *testing.T) {
	newMachine(t)
	_, err := binaries.Kubernetes(t.Context(), "1.29", io.Discard)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("1.30, 1.34, 1.37")))
}
