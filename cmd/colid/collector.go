package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// gcPercent lets a heap double until that would add more than 64 MiB, and a larger one grow by that much or by half.
// A heap is large only with the schemas of many tables, and those are no reason to leave more garbage lying.
func gcPercent(liveBytes uint64) int {
	const headroom = 64 << 20
	return int(min(max(100*headroom/max(liveBytes, 1), 50), 100))
}

// paceCollector applies gcPercent until ctx ends, unless the user has set GOGC.
func paceCollector(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; os.Getenv("GOGC") == ""; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
