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
	garbageRoom               = 10 << 20
	leastPercent, mostPercent = 8, 50
	// Below this size, collections would only slow the start down.
	leastHeap, leastHeapPercent = 16 << 20, 400
)

// spareMemory sets the runtime up for the controller. GOGC overrules it.
func spareMemory() {
	releaseProgram()
	runtime.MemProfileRate = 0 // nothing serves that profile, whose tables take memory
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
}

// paceCollector runs again after each collection.
func paceCollector(current uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	size := live[0].Value.Uint64() + 1
	percent := min(max(100*garbageRoom/size, leastPercent), mostPercent)
	if size < leastHeap {
		percent = max(percent, min(100*(leastHeap-size)/size, leastHeapPercent))
	}
	if percent != current {
		debug.SetGCPercent(int(percent))
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}
