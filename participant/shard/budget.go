package shard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
)

// A server's limits are for all its users together, and several shards may live on it, with owners
// in other processes that know it by other addresses. So the server itself keeps the roll: each
// owner's anchor holds one of a series of named locks, which goes when the owner does.
//
// Of each limit, an owner has an equal part, or what it uses and an equal part of what is free
// if that is less. It takes three quarters of that many connections and half of that many prepared
// statements. So however busy they are, the shards together leave free that fraction of what other
// programs do not use, and a shard that comes later finds room while the others shrink.

// budget is what a shard may use of its server.
type budget struct {
	connections int
	// pins is how many more connections clients may keep for themselves.
	pins int
	// roomy says that the server has enough connections for each of its shards to keep a few idle.
	roomy bool
	// statements is how many the shard may grow to have prepared, and keptStatements how many it may keep.
	statements, keptStatements int
}

// resource is one of a server's limits, how much of it all users have, and how many owners share it.
type resource struct{ limit, used, owners int }

func (r resource) even() int { return r.limit / r.owners }

// within is what there is for an owner that has some already.
func (r resource) within(own int) int { return min(r.even(), own+max(r.limit-r.used, 0)/r.owners) }

// spare is how much more an owner may take, beyond what it has and the least that it needs, before only an eighth is free.
func (r resource) spare(own int) int {
	return r.limit - r.limit/8 - r.used + own - config.MinConnections
}

// roll counts the owners that hold a lock of one series.
type roll struct {
	prefix string
	// last is the highest place that was taken at the last count.
	last int
}

// rollGap is how far past the last place a count looks. Newcomers take the first that is free.
const rollGap = 32

// enrol puts the owner on the rolls of the server and of its account.
func (s *Server) enrol() error {
	account := sha256.Sum256([]byte(s.account))
	s.serverRoll.prefix, s.accountRoll.prefix = "lockstep.owner.", fmt.Sprintf("lockstep.account.%x.", account[:8])
	if err := s.serverRoll.join(s.askAnchor); err != nil {
		return err
	}
	return s.accountRoll.join(s.askAnchor)
}

func (r *roll) join(ask asker) error {
	for ; ; r.last++ {
		rows, err := ask(fmt.Sprintf("SELECT GET_LOCK('%s%d', 0)", r.prefix, r.last))
		if err != nil || number(rows[0][0]) == 1 {
			return err
		}
	}
}

func (r *roll) count(ask asker) (owners int, err error) {
	places := make([]string, r.last+rollGap)
	for i := range places {
		places[i] = fmt.Sprintf("IS_USED_LOCK('%s%d') x", r.prefix, i)
	}
	rows, err := ask("SELECT " + strings.Join(places, ","))
	if err != nil {
		return 0, err
	}
	for i, holder := range rows[0] {
		if !holder.IsNull() {
			owners++
			r.last = i
		}
	}
	return max(owners, 1), nil
}

// survey works the budget out anew, and puts it in force.
func (s *Server) survey() error {
	server, account, statements, err := s.readResources()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.open + watchers
	s.budget = budget{
		pins:           min(server.spare(own), account.spare(own), config.MaxConnections-config.MinConnections-len(s.pins)),
		roomy:          min(server.even(), account.even())*3/4 >= config.MinConnections || s.Config.MaxConnections > 0,
		statements:     statements.within(s.prepared) / 2,
		keptStatements: statements.even() / 2,
	}
	s.setConnections(min(server.within(own), account.within(own)) * 3 / 4)
	return nil
}

// setConnections resizes the pool, within its bounds. The server's lock is held.
func (s *Server) setConnections(count int) {
	count = min(cmp.Or(s.Config.MaxConnections, count), config.MaxConnections-len(s.pins))
	s.budget.connections = max(count, config.MinConnections)
	s.quotas.resize(s.budget.connections - watchers)
}

// readResources gives the connections of the server and of the account, and the prepared statements.
func (s *Server) readResources() (server, account, statements resource, err error) {
	// A session's max_user_connections is its account's own limit, if that has one.
	limits, err := s.askAnchor("SELECT @@max_connections, @@max_user_connections, @@max_prepared_stmt_count")
	if err != nil {
		return server, account, statements, err
	}
	status, err := s.askAnchor("SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_connected', 'Prepared_stmt_count')")
	if err != nil {
		return server, account, statements, err
	}
	owners, err := s.serverRoll.count(s.askAnchor)
	server = resource{int(number(limits[0][0])), statusOf(status, "Threads_connected"), owners}
	statements = resource{int(number(limits[0][2])), statusOf(status, "Prepared_stmt_count"), owners}
	account = server
	if limit := int(number(limits[0][1])); limit > 0 && err == nil {
		account, err = s.readAccount(limit)
	}
	return server, account, statements, err
}

func (s *Server) readAccount(limit int) (resource, error) {
	rows, err := s.askAnchor("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = SUBSTRING_INDEX(USER(), '@', 1)")
	if err != nil {
		return resource{}, err
	}
	owners, err := s.accountRoll.count(s.askAnchor)
	return resource{limit, int(number(rows[0][0])), owners}, err
}

func statusOf(rows [][]events.Value, name string) int {
	for _, row := range rows {
		if strings.EqualFold(row[0].Text, name) {
			return int(number(row[1]))
		}
	}
	return 0
}
