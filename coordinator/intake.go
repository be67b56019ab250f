package coordinator

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

func (c *Coordinator) submit(data []byte, caller protocol.Caller) {
	intent, refusal := events.DecodeIntent(data)
	if refusal == nil {
		refusal = c.checkShards(&intent)
	}
	if refusal == nil {
		refusal = admit.Check(&intent)
	}
	if refusal != nil {
		if caller.Queued && intent.ID == "" {
			c.logger.Warn("dropped a published intent that has no id to answer on", "error", refusal)
		}
		c.send(&events.Outcome{ID: intent.ID, State: events.StateRejected, Error: refusal}, []protocol.Caller{caller})
		return
	}
	shards := intent.Shards()
	request := protocol.Request{
		Transaction: events.NewTransaction(&intent, shards), Shards: shards,
		NotAfter: intent.NotAfter, Size: len(data), Caller: caller, OnePhase: intent.Mode == events.ModeOnePhase,
	}
	c.enter(&request)
}

func (c *Coordinator) checkShards(intent *events.Intent) *events.Error {
	for i := range intent.Statements {
		shard := intent.Statements[i].Shard
		if _, ok := c.config.Shards[shard]; !ok {
			return &events.Error{
				Code: events.CodeInvalid, Statement: new(i),
				Message: fmt.Sprintf("statement %d: there is no shard %.64q; the shards are %s", i, shard, strings.Join(c.config.ShardNames(), ", ")),
			}
		}
		if intent.Mode == events.ModeOnePhase && !c.config.Shards[shard].SoleWriter {
			return &events.Error{
				Code: events.CodeInvalid, Shard: shard, Statement: new(i),
				Message: fmt.Sprintf("mode onephase needs sole_writer on shard %s, or another writer could build on rows that are then undone", shard),
			}
		}
	}
	return nil
}
