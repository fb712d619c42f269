package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// playground keeps the stage up until it is interrupted.
func (s *stage) playground(ctx context.Context) error {
	binary, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\n%s\n\n", s.style(bold, "In another terminal, paste these three lines:"))
	s.print(fmt.Sprintf("cd %q", binaries.Root()))
	s.print(fmt.Sprintf("export KUBECONFIG=%q", s.cluster.Kubeconfig))
	s.print(fmt.Sprintf(`export PATH="%s:%s:$PATH"`, filepath.Dir(binary), s.cluster.BinDir))

	fmt.Fprintf(s.out, "\n%s\n", s.style(bold, `Then follow "Try it on the playground" in README.md.`))
	fmt.Fprintf(s.out, "\nThe controller logs to %s.\nCtrl-C stops the cluster and removes it.\n", s.controller.LogPath)

	select {
	case <-ctx.Done():
		return nil
	case <-s.controller.Done():
		return errors.New("the controller ended by itself")
	}
}
