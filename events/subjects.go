package events

import (
	"strconv"
	"strings"
)

// DefaultName is the name of a cluster whose config gives none.
const DefaultName Name = "lockstep"

// Name is a cluster's name. It prefixes all of its subjects and streams.
type Name string

// Submit takes an intent as a request, and replies with its outcome.
func (n Name) Submit() string { return string(n) + ".submit" }

// Intents takes an intent as a JetStream publish.
func (n Name) Intents() string { return string(n) + ".intents" }

// Outcome carries the outcomes of one id; "*" stands for every id.
func (n Name) Outcome(id string) string { return string(n) + ".outcome." + id }

// Published repeats an intent's message on the embedded server, whose users
// import it under its own subject.
func (n Name) Published(subject string) string { return string(n) + ".published." + subject }

// Status takes a StatusRequest, and replies with an outcome.
func (n Name) Status() string { return string(n) + ".status" }

// Log is the subject of the log's events on a topic; ">" stands for all.
func (n Name) Log(topic string) string { return string(n) + ".log." + topic }

// Beat carries a participant's heartbeats; "*" stands for every shard.
func (n Name) Beat(shard string) string { return string(n) + ".shard." + shard + ".beat" }

// BeatShard gives the shard whose Beat a subject is.
func BeatShard(subject string) string {
	subject = strings.TrimSuffix(subject, ".beat")
	return subject[strings.LastIndexByte(subject, '.')+1:]
}

// Notices carries what a process cannot read, as plain text, so that every version can show it.
func (n Name) Notices() string { return string(n) + ".shard.notice" }

// Lookup takes an id, which the shard's owner answers with a LookupReply.
func (n Name) Lookup(shard string) string { return string(n) + ".shard." + shard + ".lookup" }

// Loans takes generated ids to a shard's participants.
func (n Name) Loans(shard string) string { return string(n) + ".shard." + shard + ".loans" }

// Offers carries the votes of one-phase rounds, which are not logged on their own.
func (n Name) Offers() string { return string(n) + ".shard.offer" }

// Waits carries each shard's WaitGraph.
func (n Name) Waits() string { return string(n) + ".shard.waits" }

// Session takes the Frames for one owner of a shard.
func (n Name) Session(shard string, epoch Position) string {
	return string(n) + ".shard." + shard + ".session." + strconv.FormatUint(uint64(epoch), 10)
}

// Presence carries each coordinator's Presence.
func (n Name) Presence() string { return string(n) + ".presence" }

// Leases carries each gateway's Lease.
func (n Name) Leases() string { return string(n) + ".shard.lease" }

// LogStream is the stream that holds the log.
func (n Name) LogStream() string { return string(n) + "_log" }

// IntentStream is the stream that holds published intents until they have an outcome.
func (n Name) IntentStream() string { return string(n) + "_intents" }

// StatusRequest asks for the outcome of an id.
type StatusRequest struct {
	ID string `json:"id"`
}
