package events

// SystemZone is the time_zone that stands for the zone of the server's machine.
const SystemZone = "SYSTEM"

// Zone is what the name of a time zone meant to a server. Another machine may
// take the same name for another zone, or may not know it.
type Zone struct {
	Name string
	// Rules is a digest of all its offsets and their times. It is zero if the offset never changes.
	Rules uint64
	// Offset is in seconds east of UTC. If it ever changes, it is the one that holds
	// from the Unix time From until just before Until.
	Offset      int64
	From, Until int64
}

// Same reports whether two zones convert every time alike, whatever their names.
func (z Zone) Same(other Zone) bool {
	return z.Rules == other.Rules && (z.Rules != 0 || z.Offset == other.Offset)
}

// Holds reports whether Offset is the zone's at a Unix time.
func (z Zone) Holds(at int64) bool { return z.Rules == 0 || z.From <= at && at < z.Until }
