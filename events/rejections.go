package events

// RejectionStream is the stream that tells why published intents were rejected.
func (n Name) RejectionStream() string { return string(n) + "_rejections" }

// Rejection is that stream's subject for one id; "*" stands for every id.
func (n Name) Rejection(id string) string { return string(n) + ".rejection." + id }
