package stress

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/child"
)

// refuses makes a step that waits until new intents are refused as overloaded, for a cause.
func (s *scene) refuses(cause string) func() error {
	return func() error {
		return child.Until(s.ctx, "an intent is refused because of the "+cause, func() (bool, error) {
			data, err := events.EncodeIntent(new(probeIntent(uuid.Must(uuid.NewV7()).String(), shardNames)))
			if err != nil {
				return false, err
			}
			// The Go client would send it again.
			reply, err := s.app.Request(s.env.Config.Name.Submit(), data, probeInterval)
			if err != nil {
				return false, nil // one that was admitted may wait long
			}
			outcome, err := events.DecodeOutcome(reply.Data)
			if err != nil {
				return false, err
			}
			why := outcome.Error
			return why != nil && why.Code == events.CodeOverloaded && strings.Contains(why.Message, cause), s.record(outcome, nil)
		})
	}
}

// fillLog lowers the log's limit until admission stops.
func fillLog(s *scene) error {
	stream, err := s.js.Stream(s.ctx, s.env.Config.Name.LogStream())
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	limit := func(bytes int64) func() error {
		return func() error {
			settings := info.Config
			settings.MaxBytes = bytes
			_, err := s.js.UpdateStream(s.ctx, settings)
			return err
		}
	}
	// The margin keeps the stream from dropping messages as its limit is set.
	return inOrder(limit(int64(info.State.Bytes)+4*streamMargin), s.refuses("log is nearly full"), s.linger(time.Second), limit(info.Config.MaxBytes), s.heals)
}

func claimForCluster(s *scene) error {
	cfg := s.strangerConfig(s.target.name)
	if cfg.Name = "stranger"; cfg.NATS.Embedded() {
		cfg.NATS.Store, cfg.NATS.Listen = s.embeddedStore()+"-stranger-"+s.target.name, "127.0.0.1:0"
	}
	return s.claim(cfg, "belongs to cluster", "serve")
}

func claimForShard(s *scene) error {
	return s.claim(s.strangerConfig("stranger"), `cannot be shard "stranger" too`, "participant", "--shard", "stranger")
}

// strangerConfig has the target's schema as its only shard.
func (s *scene) strangerConfig(shard string) *config.Config {
	cfg := *s.env.Config
	cfg.Shards, cfg.Gateway.Listen = map[string]config.Shard{shard: s.target.config()}, ""
	return &cfg
}

// claim starts a process that must be refused the target's schema.
func (s *scene) claim(cfg *config.Config, refusal string, command ...string) error {
	stranger, err := s.Program.Role(s.dir, "stranger-"+s.target.name, cfg, command...)
	if err != nil {
		return err
	}
	defer stranger.Close()
	return inOrder(stranger.Start, s.exits(stranger, refusal), s.heals)
}

// exits makes a step that waits until a process has ended by itself, naming a cause.
func (s *scene) exits(p *child.Child, cause string) func() error {
	return func() error {
		exit, err := p.AwaitExit(s.ctx)
		if err == nil && !strings.Contains(exit.Output, cause) {
			return fmt.Errorf("it does not say %q: %w", cause, exit)
		}
		return err
	}
}
