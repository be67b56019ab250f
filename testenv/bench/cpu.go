package bench

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// serverCPU sums up what the MySQL servers have used so far. It is known on Linux only.
func (s *site) serverCPU(ctx context.Context) (sum time.Duration) {
	for _, server := range s.servers {
		var dir, file string
		_ = server.Admin().QueryRowContext(ctx, "SELECT @@datadir, @@pid_file").Scan(&dir, &file) // any failure shows as no process
		text, _ := os.ReadFile(filepath.Join(dir, filepath.Base(file)))
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		if process, err := procfs.NewProc(pid); err == nil {
			stat, _ := process.Stat()
			sum += time.Duration(stat.CPUTime() * float64(time.Second))
		}
	}
	return sum
}
