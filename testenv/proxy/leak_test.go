package proxy_test

import (
	"os"
	"testing"

	"github.com/lockstep/lockstep/internal/leak"
)

func TestMain(m *testing.M) { os.Exit(leak.Check(m).Run()) }
