// Package events defines what Lockstep's parts say to users and to each other:
// intents and outcomes as JSON, the subjects they travel on, and the events of
// the log with their binary encoding.
package events
