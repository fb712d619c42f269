package controller

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Nearly all of the controller's heap is long-lived cache, which Go's default would double.
// So garbage gets a fixed room, but within these percentages of what is live.
const (
	garbageRoom               = 20 << 20
	leastPercent, mostPercent = 20, 50
)

// spareMemory sets the runtime up for the controller. GOGC overrules it.
func spareMemory() {
	runtime.MemProfileRate = 0 // nothing serves that profile, whose tables take memory
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

// paceCollector runs again after each collection.
func paceCollector(current uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := min(max(100*garbageRoom/(live[0].Value.Uint64()+1), leastPercent), mostPercent)
	if percent != current {
		debug.SetGCPercent(int(percent))
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}
