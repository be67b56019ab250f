package bench

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/prometheus/procfs"
)

// peakRSS is the most memory that this process has held. It is known on Linux
// only. getrusage would also count the peak of the program that started this one.
func peakRSS() uint64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	status, _ := self.NewStatus() // a failure shows as zero
	return status.VmHWM
}

// watchesMemory leaves out the other routes, whose figure would be what Lockstep still holds.
func (s *site) watchesMemory() bool { return s.workload.Memory && s.route == viaLockstep }

// resetPeakRSS gives back what earlier runs left, and starts peakRSS afresh.
func resetPeakRSS() (ok bool) {
	const resetHighWaterMark = "5"
	runtime.GC() // a sync.Pool is emptied only by the second collection
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte(resetHighWaterMark), 0) == nil
}
