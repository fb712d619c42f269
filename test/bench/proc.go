package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// cpuTime is a process's user and system time.
func cpuTime(pid int) (time.Duration, error) {
	const tick = 10 * time.Millisecond // USER_HZ, which is the same on every Linux
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The program's name comes first, in parentheses, and may hold spaces.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	if _, err := fmt.Sscan(strings.Join(fields[11:13], " "), &user, &system); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(user+system) * tick, nil
}

// bytesRead counts all that a process has read, from sockets too.
func bytesRead(pid int) (n int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err == nil {
		_, err = fmt.Sscanf(string(text), "rchar: %d", &n)
	}
	return n, err
}

// peakMiB is the most resident memory that a process has had.
func peakMiB(pid int) (float64, error) { return readMiB(fmt.Sprintf("/proc/%d/status", pid), "VmHWM") }

func readMiB(file, key string) (float64, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == key+":" {
			kib, err := strconv.ParseFloat(fields[1], 64)
			return kib / 1024, err
		}
	}
	return 0, fmt.Errorf("%s has no %s", file, key)
}

// keepFree returns a context that ends before the machine runs out of memory.
func keepFree(ctx context.Context, gib int) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go wait.UntilWithContext(ctx, func(context.Context) {
		if available, err := readMiB("/proc/meminfo", "MemAvailable"); err != nil {
			cancel(err)
		} else if available < float64(gib)*1024 {
			cancel(fmt.Errorf("the machine has less than %d GiB of memory available: choose a smaller size, or lower -reserve", gib))
		}
	}, 250*time.Millisecond)
	return ctx, func() { cancel(nil) }
}
