package bus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"encoding/json/v2"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

const neededPayload = 1 << 20

// ErrMonitorUnreachable means that a server could not be checked, as opposed to one that failed the check.
var ErrMonitorUnreachable = errors.New("cannot read the monitor")

// ErrMinorityUnchecked means that most servers were checked, so that each write
// is synced on one at least. Work may begin, but the rest must be checked when they are back.
var ErrMinorityUnchecked = errors.New("going on with the servers that answer")

// varz is the part of a NATS server's /varz page that matters here.
type varz struct {
	ID         string `json:"server_id"`
	Name       string `json:"server_name"`
	MaxPayload int64  `json:"max_payload"`
	Cluster    struct {
		Name string `json:"name"`
	} `json:"cluster"`
	JetStream struct {
		Config *struct {
			SyncAlways   bool  `json:"sync_always"`
			SyncInterval int64 `json:"sync_interval"`
		} `json:"config"`
		Meta struct {
			Size int `json:"cluster_size"`
		} `json:"meta"`
	} `json:"jetstream"`
}

// CheckSync refuses a user's own NATS unless every server behind nc that could
// hold the log syncs each write before it acknowledges it. The embedded server
// always does. If it could check only a majority, the error is also ErrMinorityUnchecked.
func CheckSync(ctx context.Context, cfg *config.Config, nc *nats.Conn) error {
	if cfg.NATS.Embedded() {
		return nil
	}
	if len(cfg.NATS.Monitor) == 0 {
		return errors.New("nats.url is set but nats.monitor is not: by default NATS acknowledges writes that are not yet on disk, " +
			"and only its monitoring port shows whether it has sync_interval: always. " +
			"Set http_port: 8222 on each server, and list them all, as in monitor: [http://host:8222]")
	}
	client, err := monitorClient(&cfg.NATS)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	servers := map[string]varz{}
	var away []error
	for _, monitor := range cfg.NATS.Monitor {
		v, err := readVarz(ctx, client, monitor)
		if err != nil {
			away = append(away, fmt.Errorf("%w at %s: %w", ErrMonitorUnreachable, withoutCredentials(monitor), err))
			continue
		}
		if err := v.check(); err != nil {
			return fmt.Errorf("NATS server %s (%s): %w", v.Name, withoutCredentials(monitor), err)
		}
		servers[v.ID] = v
	}
	switch err := checkCoverage(servers, len(away), nc); {
	case len(away) == 0:
		return err
	case err == nil && 2*len(away) < cfg.NATS.Replicas:
		return fmt.Errorf("%w; %w", away[0], ErrMinorityUnchecked)
	}
	return away[0]
}

func (v *varz) check() error {
	if js := v.JetStream.Config; js != nil && !js.SyncAlways {
		return fmt.Errorf("sync_interval is %v, and must be always, or a crash can lose acknowledged commits: "+
			"put jetstream { sync_interval: always } in its config and restart it", time.Duration(js.SyncInterval))
	}
	if v.MaxPayload < neededPayload {
		return fmt.Errorf("max_payload is %d, and must be at least %d: put max_payload: 1MB in its config and reload it", v.MaxPayload, neededPayload)
	}
	return nil
}

// checkCoverage makes sure that the servers checked are the ones in use.
func checkCoverage(servers map[string]varz, away int, nc *nats.Conn) error {
	connected, ok := servers[nc.ConnectedServerId()]
	if !ok {
		return fmt.Errorf("nats.monitor does not cover NATS server %s at %s, which nats.url leads to: add its monitoring URL",
			nc.ConnectedServerName(), nc.ConnectedAddr())
	}
	checked, size := 0, 0
	for _, v := range servers {
		// Clusters that share JetStream through gateways differ in name, and all report its whole size.
		if v.JetStream.Config != nil && (v.ID == connected.ID || connected.Cluster.Name != "" && v.Cluster.Name != "") {
			checked, size = checked+1, max(size, v.JetStream.Meta.Size)
		}
	}
	if checked == 0 {
		return fmt.Errorf("NATS server %s: JetStream is off, and must be on: put jetstream { sync_interval: always } in its config, "+
			"or list its cluster's JetStream servers in nats.monitor", connected.Name)
	}
	if checked+away < size {
		return fmt.Errorf("nats.monitor covers %d of the cluster's %d JetStream servers, and any of them may hold the log: list them all", checked, size)
	}
	return nil
}

// monitorClient trusts the authority that the NATS connection trusts.
func monitorClient(n *config.NATS) (*http.Client, error) {
	var opts nats.Options
	for _, set := range ownServerTLS(*n) {
		if err := set(&opts); err != nil {
			return nil, err
		}
	}
	var roots *x509.CertPool
	if opts.RootCAsCB != nil {
		var err error
		if roots, err = opts.RootCAsCB(); err != nil {
			return nil, err
		}
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	return &http.Client{Transport: transport, Timeout: timing.Heal}, nil
}

func readVarz(ctx context.Context, client *http.Client, monitor string) (varz, error) {
	url := strings.TrimSuffix(strings.TrimRight(monitor, "/"), "/varz") + "/varz"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return varz{}, errors.New("it is not a URL")
	}
	response, err := client.Do(request)
	if err != nil {
		return varz{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var v varz
	if json.UnmarshalRead(io.LimitReader(response.Body, 4<<20), &v) != nil || v.ID == "" {
		return varz{}, fmt.Errorf("the answer (%s) is not a NATS server's /varz: use the server's http_port", response.Status)
	}
	return v, nil
}
