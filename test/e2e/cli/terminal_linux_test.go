package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/sidecarguard/sidecarguard/test/internal/command"
)

// onTerminal runs the binary on a new pseudo-terminal, and returns what appeared there.
func onTerminal(ctx context.Context, environment []string, args ...string) string {
	GinkgoHelper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Expect(err).NotTo(HaveOccurred())
	defer screen.Close()
	Expect(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	Expect(err).NotTo(HaveOccurred())
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Expect(err).NotTo(HaveOccurred())

	cmd := exec.CommandContext(ctx, command.Binary(ctx), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment, tty, tty
	Expect(cmd.Start()).To(Succeed())
	Expect(tty.Close()).To(Succeed())
	shown, _ := io.ReadAll(screen) // ends in EIO once the program has gone
	_ = cmd.Wait()                 // other specs check the exit code
	return string(shown)
}

var _ = Describe("On a terminal", func() {
	const colour, clearLine = `\x1b\[\d+m`, "\r\x1b[K"

	It("scan shows progress, takes it away, and colours the table", func(ctx context.Context) {
		Expect(onTerminal(ctx, offline.Env, "scan", "--from", "testdata")).To(contain("Checking the files", clearLine, "NAMESPACE", "\x1b[31mlacks istio-proxy\x1b[0m"))
		Expect(onTerminal(ctx, admin.Env, "scan")).To(contain("Reading namespaces", clearLine, "Scanned"))
	})

	It("NO_COLOR and -o json turn colour off", func(ctx context.Context) {
		plain := And(ContainSubstring("istio-proxy"), Not(MatchRegexp(colour)))
		Expect(onTerminal(ctx, append([]string{"NO_COLOR=1"}, offline.Env...), "scan", "--from", "testdata")).To(plain)
		Expect(onTerminal(ctx, offline.Env, "scan", "--from", "testdata", "-o", "json")).To(plain)
	})
})
