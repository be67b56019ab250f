package eventlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// UnsafeError says that a stream is set up in a way that could lose messages.
type UnsafeError struct{ Stream, Problem string }

func (e *UnsafeError) Error() string { return "stream " + e.Stream + " " + e.Problem }

// Foreign is the Problem of a stream that has the name of one of Lockstep's.
const Foreign = "was not made by Lockstep; choose another `name`, or delete the stream"

// EnsureStream makes a stream that never drops a message on its own, or checks
// that the one of that name is such. It raises its replicas and size to those wanted.
func EnsureStream(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) (jetstream.Stream, error) {
	want.Storage, want.Discard = jetstream.FileStorage, jetstream.DiscardNew
	stream, err := Ask(ctx, js.Conn(), func(ctx context.Context, _ bool) (jetstream.Stream, error) { return js.Stream(ctx, want.Name) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	info := stream.CachedInfo()
	if !slices.Equal(info.Config.Subjects, want.Subjects) {
		return nil, &UnsafeError{want.Name, Foreign}
	}
	if err := checkSafe(&info.Config, want.Retention); err != nil {
		return nil, err
	}
	update := info.Config
	update.Replicas = max(update.Replicas, want.Replicas)
	// A limit near the stream's size would make the server drop its oldest messages.
	if want.MaxBytes > 2*int64(info.State.Bytes) || update.MaxBytes > 0 && want.MaxBytes > update.MaxBytes {
		update.MaxBytes = want.MaxBytes
	}
	if update.Replicas == info.Config.Replicas && update.MaxBytes == info.Config.MaxBytes {
		return stream, nil
	}
	return js.UpdateStream(ctx, update)
}

func checkSafe(c *jetstream.StreamConfig, retention jetstream.RetentionPolicy) error {
	var problem string
	switch {
	case c.Storage != jetstream.FileStorage:
		problem = "has storage=memory, and needs file"
	case c.PersistMode == jetstream.AsyncPersistMode:
		problem = "has persist_mode=async, and needs default"
	case c.Retention != retention:
		problem = fmt.Sprintf("has retention=%s, and needs %s", c.Retention, retention)
	case c.Discard != jetstream.DiscardNew:
		problem = "has discard=old, and needs new; fix: nats stream edit --discard=new"
	case c.MaxAge != 0:
		problem = "has max_age=" + c.MaxAge.String() + ", and needs none; fix: nats stream edit --max-age=0"
	case c.MaxMsgsPerSubject > 0:
		problem = "limits messages per subject, and must not; fix: nats stream edit --max-msgs-per-subject=-1"
	default:
		return nil
	}
	return &UnsafeError{c.Name, problem}
}

// Persist repeats try for as long as JetStream is merely away, as during an election.
// A try has no time limit. It should read through Ask, and write only what is missing, once:
// each write costs syncs, and if its answer is late, the next try finds it done.
func Persist(ctx context.Context, logger *slog.Logger, try func(context.Context) error) error {
	warnAt := time.Now().Add(timing.Silence)
	for {
		err := try(ctx)
		if err == nil || lasting(err) {
			return err
		}
		if time.Now().After(warnAt) {
			logger.Warn("waiting for JetStream", "error", err)
			warnAt = time.Now().Add(timing.Absence)
		}
		if !pause(ctx) {
			return ctx.Err()
		}
	}
}

// JetStream's codes for a cluster with too few servers up, and for a server out of room.
const (
	errCodeNoPeers      jetstream.ErrorCode = 10005
	errCodeOutOfStorage jetstream.ErrorCode = 10047
)

// lasting reports whether trying again cannot help.
func lasting(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch api.ErrorCode {
		case errCodeNoPeers, jetstream.JSErrCodeStreamNameInUse:
			return false
		case errCodeOutOfStorage, jetstream.JSErrCodeJetStreamNotEnabledForAccount:
			return true
		}
		return api.Code != http.StatusServiceUnavailable && api.Code != http.StatusNotFound
	}
	_, unsafe := errors.AsType[*UnsafeError](err)
	newer := errors.Is(err, events.ErrNewerFormat) && !errors.Is(err, events.ErrDamaged)
	return unsafe || newer || errors.Is(err, events.ErrHole) || errors.Is(err, events.ErrReplaced)
}
