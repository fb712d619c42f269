package controller

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgram unmaps the pages of the program's own file. Hundreds of packages have touched most of them to set up kinds and
// commands that the controller never uses. Those that it needs come back as they are used. A failure costs only memory.
func releaseProgram() {
	program, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		switch words := strings.Fields(line); {
		case strings.Contains(words[0], "-"):
			_, err := fmt.Sscanf(words[0], "%x-%x", &start, &end)
			readOnly = err == nil && strings.HasPrefix(words[1], "r-") && strings.HasSuffix(line, " "+program+"\n")
		// A page that differs from the file, as after a relocation, would lose that.
		case readOnly && (words[0] == "Anonymous:" || words[0] == "Swap:") && words[1] != "0":
			readOnly = false
		case readOnly && words[0] == "VmFlags:":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
