package console

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/repair"
)

const maxOrderBytes = 8 << 10

// order names what the admin saw, so that it cannot hit whatever has taken its place since.
type order struct {
	Action  string          `json:"action"`
	Reason  string          `json:"reason"`
	Shard   string          `json:"shard"`
	GTID    events.Position `json:"gtid"`
	Code    events.Code     `json:"code"`
	Loss    events.Loss     `json:"loss"`
	Table   string          `json:"table"`
	Barrier events.Position `json:"barrier"`
}

func (c *console) repair(w http.ResponseWriter, r *http.Request, who user) {
	if !who.Admin {
		http.Error(w, "only a user with `admin: true` can repair", http.StatusForbidden)
		return
	}
	var o order
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxOrderBytes), &o, json.RejectUnknownMembers(true))
	if err != nil {
		http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
		return
	}
	switch err := c.carryOut(r.Context(), o, events.Note{By: who.Name, Reason: o.Reason}); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, repair.ErrRefused):
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		http.Error(w, "it is not known whether the repair was made: "+err.Error(), http.StatusServiceUnavailable)
	}
}

func (c *console) carryOut(ctx context.Context, o order, note events.Note) error {
	switch {
	case strings.TrimSpace(o.Reason) == "":
		return fmt.Errorf("%w: give a reason, which is kept in the log", repair.ErrRefused)
	case o.Action == "abort":
		return repair.Abort(ctx, c.log, o.GTID, note)
	case o.Action == "retry":
		return repair.Retry(ctx, c.log, o.Shard, note)
	case o.Action == "accept":
		return repair.Accept(ctx, c.log, &events.Failed{Shard: o.Shard, GTID: o.GTID, Code: o.Code, Loss: o.Loss}, false, note)
	case o.Action == "allow" && o.Barrier != 0:
		barrier := &events.Barrier{Shard: o.Shard, Mode: events.Allow, Lifts: o.Barrier, Note: note}
		if o.Table != "" {
			barrier.Tables = []string{o.Table}
		}
		_, err := repair.SetBarrier(ctx, c.log, barrier)
		return err
	}
	return fmt.Errorf("%w: the action must be abort, retry, accept, or allow with a barrier", repair.ErrRefused)
}
