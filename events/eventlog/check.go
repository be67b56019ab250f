package eventlog

import "github.com/nats-io/nats.go/jetstream"

// CheckStream fails if the stream, as it was when opened, could lose messages.
func (l *Log) CheckStream() error {
	return checkSafe(&l.stream.CachedInfo().Config, jetstream.LimitsPolicy)
}
