package worlds

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// keep saves what a person needs in order to understand a failure.
func (p *play) keep(ctx context.Context, folder string) error {
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o750)); err != nil || p.with.checker == nil || p.without.checker == nil {
		return err
	}
	// A command that fails has said why in its output.
	kubectl := func(s *side, args string) string {
		output, _ := s.Kubectl(ctx, strings.Fields(args)...)
		return output
	}
	files := map[string]string{"sidecarguard.yaml": kubectl(p.with, "get sidecarrequirements,sidecarreports --all-namespaces --output yaml")}
	for name, s := range map[string]*side{"with": p.with, "without": p.without} {
		files[name+"-objects.txt"] = kubectl(s, "get pods,deployments,replicasets,statefulsets,daemonsets,pdb,quota --all-namespaces --output wide") +
			kubectl(s, "get events --all-namespaces --field-selector reason!=Scheduled,reason!=SuccessfulCreate")
		files[name+"-timeline.txt"] = s.checker.Timeline(p.judge.Began)
	}
	for i, replica := range p.with.Controllers() {
		files[fmt.Sprintf("controller-%d.log", i+1)] = replica.Logs()
	}
	var err error
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return err
}
