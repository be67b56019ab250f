package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// meter shows how far a command is: on a terminal as a line that is redrawn, elsewhere as plain lines.
type meter struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	shown string
}

func newMeter(out io.Writer) *meter { return &meter{out: out, terminal: columns(out) > 0} }

// columns is 0 for anything but a terminal that can redraw.
func columns(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err == nil && width == 0 {
		return 80
	}
	return max(width, 0)
}

// watch shows what describe gives, until stop. An empty text shows nothing.
func (m *meter) watch(describe func() string) (stop func()) {
	interval := time.Second
	if m.terminal {
		interval = 100 * time.Millisecond
	}
	ticker, stopped := time.NewTicker(interval), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ticker.C:
				m.show(describe())
			case <-stopped:
				m.show("")
				return
			}
		}
	})
	return func() { ticker.Stop(); close(stopped); watching.Wait() }
}

func (m *meter) show(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case text == m.shown:
	case m.terminal:
		fmt.Fprintf(m.out, "%s%.*s", eraseLine, max(0, columns(m.out)-1), text) // a line that wraps cannot be erased
	case text != "":
		fmt.Fprintln(m.out, text)
	}
	m.shown = text
}

// above returns a writer to w whose lines do not mix with the meter's.
func (m *meter) above(w io.Writer) io.Writer {
	if w != m.out && columns(w) == 0 {
		return w
	}
	return aboveMeter{m, w}
}

type aboveMeter struct {
	meter *meter
	w     io.Writer
}

func (a aboveMeter) Write(p []byte) (int, error) {
	a.meter.mu.Lock()
	defer a.meter.mu.Unlock()
	if a.meter.terminal && a.meter.shown != "" {
		fmt.Fprint(a.meter.out, eraseLine)
		a.meter.shown = ""
	}
	return a.w.Write(p)
}

func progressBar(done, total int64) string {
	const width = 20
	percent := int(min(100, 100*done/total))
	return fmt.Sprintf("[%-*s] %3d%%", width, strings.Repeat("#", percent*width/100), percent)
}
