package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// usage is what a whole process took.
type usage struct {
	took time.Duration
	mib  float64
}

// run gives a program's median time and highest peak. It fails unless the program prints what is given.
func (s *commandBench) run(ctx context.Context, prints, program string, args ...string) (all usage, _ error) {
	if program == "kubectl" {
		program = filepath.Join(s.BinDir, program)
	}
	var times []time.Duration
	// What takes long varies little.
	for began := time.Now(); len(times) < s.rounds && time.Since(began) < 5*time.Second; {
		one, err := s.runOnce(ctx, prints, program, args)
		if err != nil {
			return all, fmt.Errorf("%s %v: %w", filepath.Base(program), args, err)
		}
		times, all.mib = append(times, one.took), max(all.mib, one.mib)
	}
	all.took = percentile(times, 50)
	return all, nil
}

func (s *commandBench) runOnce(ctx context.Context, prints, program string, args []string) (used usage, _ error) {
	// Through a pipe, this process would take CPU time from the one that is measured.
	out, err := os.Create(filepath.Join(s.Dir, "printed"))
	if err != nil {
		return used, err
	}
	defer out.Close()
	cmd, began := exec.CommandContext(ctx, program, args...), time.Now()
	cmd.Env, cmd.Stdout, cmd.Stderr = s.Env(), out, out
	if err := cmd.Start(); err != nil {
		return used, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	// The peak that the kernel reports at the end is at least that of the parent, so it is read meanwhile.
	for tick := time.Tick(5 * time.Millisecond); used.took == 0; {
		select {
		case <-ended: // a violator makes it exit with 1
			used.took = time.Since(began)
		case <-tick:
			mib, _ := peakMiB(cmd.Process.Pid)
			used.mib = max(used.mib, mib)
		}
	}
	printed, err := os.ReadFile(out.Name())
	if err == nil && !bytes.Contains(printed, []byte(prints)) {
		err = fmt.Errorf("it did not print %q, but: %.2000s", prints, printed)
	}
	return used, err
}
