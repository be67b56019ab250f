package stress

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// on makes a fault of a way to choose a process, and what to do to it.
func on(choose func(*scene) (*process, error), harm func(*scene, *process) error) func(*scene) error {
	return func(s *scene) error {
		p, err := choose(s)
		if err != nil {
			return err
		}
		s.journal.Info("chose", "fault", s.String(), "process", p.Name)
		return harm(s, p)
	}
}

func serve(s *scene) (*process, error) { return s.serve, nil }

func coordinator(s *scene) (*process, error) { return pick(s.rand, s.coordinators.regular), nil }

func gateway(s *scene) (*process, error) { return pick(s.rand, s.gateways), nil }

// owner finds the participant that serves the target, by its heartbeats.
func owner(s *scene) (*process, error) {
	var links []*proxy.Proxy
	crew := s.target.participants.regular
	for _, p := range crew {
		links = append(links, p.door.Links...)
	}
	link, err := s.spring(proxy.Trigger{Match: child.Publishes(s.env.Config.Name.Beat(s.target.name), func(payload []byte) bool {
		var beat events.Beat
		return events.Decode(payload, &beat) == nil && beat.Epoch >= s.target.beat.Load().Epoch && beat.Health == events.Serving
	})}, links...)
	if err != nil {
		return nil, err
	}
	return crew[slices.Index(links, link)/len(s.nats.Nodes)], nil
}

func kill(s *scene, p *process) error { return s.restart(p, p.Kill) }

func stop(s *scene, p *process) error { return s.restart(p, p.Terminate) }

// restart brings a process back, either at once or when another has taken its place.
func (s *scene) restart(p *process, end func() error) error {
	first, then := p.Start, s.heals
	if s.Topology == Roles && s.rand.IntN(2) == 0 {
		first, then = then, first
	}
	return inOrder(end, first, then, s.takenOver, s.with(p.WaitHealthy))
}

// pause wakes a process only after its successor has taken over.
func pause(s *scene, p *process) error {
	return inOrder(p.Pause, s.heals, s.takenOver, s.linger(timing.Silence/2), p.Resume, s.heals, s.with(p.WaitHealthy))
}

// outliveLeases pauses a gateway until its transactions' locks have been freed.
func outliveLeases(s *scene, p *process) error {
	return inOrder(p.Pause, s.heals, s.linger(3*timing.Lost), p.Resume, s.heals, s.with(p.WaitHealthy))
}

// freeze pauses a process that has no successor.
func freeze(s *scene, p *process) error {
	return inOrder(p.Pause, s.linger(3*timing.Silence), p.Resume, s.heals)
}

// cutOff parts a process from NATS but not from MySQL. What it sent meanwhile arrives late.
func cutOff(s *scene, p *process) error {
	p.door.Each((*proxy.Proxy).Partition)
	heal := surely(func() { p.door.Each((*proxy.Proxy).Heal) })
	return inOrder(s.heals, s.takenOver, s.linger(timing.Silence/2), heal, s.heals, s.with(p.WaitHealthy))
}

func readSlowly(s *scene, p *process) error {
	p.door.Each(func(link *proxy.Proxy) { link.Delay(0, 400*time.Millisecond) })
	speedUp := surely(func() { p.door.Each(func(link *proxy.Proxy) { link.Delay(0, 0) }) })
	return inOrder(s.appends(p, proxy.Forward), s.linger(time.Second), speedUp, s.heals)
}

// loseAck lets an append be stored, and cuts the connection before the writer hears so.
func loseAck(s *scene, p *process) error { return inOrder(s.appends(p, proxy.LoseReply), s.heals) }

// appends makes a step that waits for a process's next append, and acts on that.
func (s *scene) appends(p *process, action proxy.Action) func() error {
	return func() error {
		match := child.Publishes(s.env.Config.Name.Log(""), func([]byte) bool { return true })
		_, err := s.spring(proxy.Trigger{Match: match, Action: action}, p.door.Links...)
		return err
	}
}

// participantTwice starts one more participant, and makes them all race for the shard.
func participantTwice(s *scene) error {
	twin := s.target.participants.twin
	return inOrder(twin.Start, s.with(twin.WaitHealthy), func() error { return killConnections(s) }, twin.Kill, s.heals)
}

func coordinatorTwice(s *scene) error {
	twin := s.coordinators.twin
	return inOrder(twin.Start, s.with(twin.WaitHealthy), s.linger(time.Second), twin.Terminate, s.heals)
}
