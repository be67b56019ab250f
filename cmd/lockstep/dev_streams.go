package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/testenv"
)

// devStreams has the subjects of each stream, by name.
type devStreams map[string][]string

// readDevStreams reads the values of --stream.
func readDevStreams(specs []string) (devStreams, error) {
	streams := devStreams{}
	for _, spec := range specs {
		name, subject, _ := strings.Cut(spec, "=")
		if name == "" || subject == "" {
			return nil, fmt.Errorf("--stream %s: write it as NAME=SUBJECT, such as 'orders=orders.>', in quotes", spec)
		}
		streams[name] = append(streams[name], subject)
	}
	return streams, nil
}

func (streams devStreams) create(ctx context.Context, cluster *testenv.Cluster) error {
	nc, err := cluster.ConnectAdmin()
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	for name, subjects := range streams {
		if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: subjects}); err != nil {
			return fmt.Errorf("--stream %s: %w", name, err)
		}
	}
	return nil
}
