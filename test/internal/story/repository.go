package story

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// Repository is a user's copy of this project in Git.
type Repository struct{ Dir string }

// NewRepository commits the checkout as it is now, uncommitted changes included, to a new repository.
func NewRepository(ctx context.Context) *Repository {
	GinkgoHelper()
	r, checkout := &Repository{Dir: GinkgoT().TempDir()}, &Repository{Dir: binaries.Root()}
	for file := range strings.SplitSeq(checkout.Git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		// A file that was deleted is still listed.
		if info, err := os.Stat(filepath.Join(checkout.Dir, file)); err == nil && !info.IsDir() {
			r.Write(file, string(shell.Must(os.ReadFile(filepath.Join(checkout.Dir, file)))))
			Expect(os.Chmod(filepath.Join(r.Dir, file), info.Mode())).To(Succeed())
		}
	}
	r.Git(ctx, "init", "--initial-branch=main")
	r.Git(ctx, "config", "user.name", "test")
	r.Git(ctx, "config", "user.email", "test@example.com")
	r.Commit(ctx)
	return r
}

// URL is where Git finds it.
func (r *Repository) URL() string { return "file://" + r.Dir }

// Write replaces a file.
func (r *Repository) Write(file, content string) {
	GinkgoHelper()
	path := filepath.Join(r.Dir, file)
	Expect(os.MkdirAll(filepath.Dir(path), 0o750)).To(Succeed())
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
}

// Commit commits every change, and returns the revision.
func (r *Repository) Commit(ctx context.Context) string {
	GinkgoHelper()
	r.Git(ctx, "add", "--all")
	r.Git(ctx, "commit", "--message=Change")
	return r.Git(ctx, "rev-parse", "HEAD")
}

// Git runs git in the repository, free of the user's hooks and signing settings.
func (r *Repository) Git(ctx context.Context, args ...string) string {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	return strings.TrimSpace(shell.Must(shell.Output(cmd)))
}
