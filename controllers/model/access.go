package model

import "time"

// AccessRecheck is how long the lack of a right is believed.
const AccessRecheck = 10 * time.Second

// Access is what the controller's account may do to one workload.
type Access struct {
	Evict bool
	// Restart is the right to patch the workload, and Wake the right to patch its direct owners.
	Restart, Wake bool
}
