package binlogcheck

import "github.com/lockstep/lockstep/events"

// noteUnread lists among the limits what the stream holds and the check has not read.
func (f *fold) noteUnread(m *events.Message) {
	if m.Stray {
		f.findings.limit("messages in the stream that are not this log's were ignored; see `lockstep log`")
	}
	for _, event := range m.Events {
		if skip, ok := event.(*events.Skip); ok {
			f.findings.limit("log message %d is damaged, so what it held was not checked; %s skipped it: %q",
				skip.Message, skip.By, skip.Reason)
		}
	}
}
