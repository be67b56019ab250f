package shard

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/jsonout"
)

const (
	selectOutcomes = "SELECT id, digest, gtid, round, intent, error, clock FROM " + events.TableOutcomes
	// A page ends at either bound, which keeps its query short and its answer within one message.
	pageRows = 2000
	pageSize = events.MaxEventBytes / 2
	// laterWins replaces the row of an id that has expired, and has been used again. The clock comes last,
	// as each assignment sees the earlier ones.
	laterWins = ` ON DUPLICATE KEY UPDATE digest = IF(VALUES(clock) > clock, VALUES(digest), digest),
gtid = IF(VALUES(clock) > clock, VALUES(gtid), gtid), round = IF(VALUES(clock) > clock, VALUES(round), round),
intent = IF(VALUES(clock) > clock, VALUES(intent), intent), error = IF(VALUES(clock) > clock, VALUES(error), error),
clock = GREATEST(VALUES(clock), clock)`
)

// Lookup gives the committed outcome rows of those ids that have one.
func (s *Server) Lookup(ctx context.Context, ids ...string) (map[string]*events.Stored, error) {
	rows, err := s.outcomes(ctx, " WHERE "+idIn(ids))
	found := make(map[string]*events.Stored, len(rows))
	for i := range rows {
		found[rows[i].ID] = &rows[i].Stored
	}
	return found, err
}

// Page gives another shard its share of the next outcome rows, but for those from before a time.
func (s *Server) Page(ctx context.Context, request *events.PageRequest, expiry time.Time) (*events.Page, error) {
	rows, err := s.outcomes(ctx, fmt.Sprintf(" WHERE id > %s ORDER BY id LIMIT %d", quote(request.After), pageRows))
	page, size := new(events.Page), 0
	for i, row := range rows {
		if row.Clock >= expiry.UnixMicro() && request.Ring.Keeps(request.Keeper, row.ID) {
			page.Rows = append(page.Rows, row)
			size += len(events.Encode(&row))
		}
		if size >= pageSize || i == pageRows-1 {
			page.Next = row.ID
			break
		}
	}
	return page, err
}

func (s *Server) outcomes(ctx context.Context, clauses string) ([]events.OutcomeRow, error) {
	rows, err := s.chore(ctx, selectOutcomes+clauses)
	found := make([]events.OutcomeRow, len(rows))
	for i, row := range rows {
		found[i] = events.OutcomeRow{ID: row[0].Text, Stored: events.Stored{
			Digest: events.Digest([]byte(row[1].Text)), Intent: int(number(row[4])), Clock: int64(number(row[6])),
			Round: events.Round{GTID: events.Position(number(row[2])), N: int(number(row[3]))},
		}}
		if row[5].IsNull() {
			continue
		}
		if err := json.Unmarshal([]byte(row[5].Text), &found[i].Error); err != nil {
			return nil, fmt.Errorf("the outcome row of %s: %w", row[0].Text, err)
		}
	}
	return found, err
}

// StoreCopies implements protocol.Shard.
func (s *Server) StoreCopies(ctx context.Context, rows []*events.OutcomeRow) error {
	return s.insertOutcomes(ctx, rows, laterWins)
}

// StorePage stores the rows of those ids that have none here.
func (s *Server) StorePage(ctx context.Context, page *events.Page) error {
	rows := make([]*events.OutcomeRow, len(page.Rows))
	for i := range rows {
		rows[i] = &page.Rows[i]
	}
	return s.insertOutcomes(ctx, rows, " ON DUPLICATE KEY UPDATE id = id")
}

func (s *Server) insertOutcomes(ctx context.Context, rows []*events.OutcomeRow, onDuplicate string) error {
	if len(rows) == 0 {
		return nil
	}
	sql := append(make([]byte, 0, 128*len(rows)), "INSERT INTO "+events.TableOutcomes+" VALUES "...)
	for _, row := range rows {
		sql = append(AppendOutcomeRow(sql, row), ',')
	}
	_, err := s.chore(ctx, string(append(sql[:len(sql)-1], onDuplicate...)))
	return err
}

// AppendOutcomeRow spells a row as VALUES takes it.
func AppendOutcomeRow(sql []byte, row *events.OutcomeRow) []byte {
	sql = admit.AppendString(append(sql, '('), row.ID)
	sql = admit.AppendBytes(append(sql, ','), string(row.Digest[:]))
	sql = strconv.AppendUint(append(sql, ','), uint64(row.Round.GTID), 10)
	sql = strconv.AppendInt(append(sql, ','), int64(row.Round.N), 10)
	sql = strconv.AppendInt(append(sql, ','), int64(row.Intent), 10)
	sql = strconv.AppendInt(append(sql, ','), row.Clock, 10)
	if row.Error == nil {
		return append(sql, ",NULL)"...)
	}
	text, _ := jsonout.Marshal(row.Error) // strings and numbers always encode
	return append(admit.AppendString(append(sql, ','), string(text)), ')')
}

// PruneOutcomes forgets, among one page of ids after the given one, those that ended before a time.
// It gives the id to go on from, or "" at the table's end. An index on the clock would
// spare this walk, but costs each commit more than the walk does.
func (s *Server) PruneOutcomes(ctx context.Context, after string, before time.Time) (next string, err error) {
	expired := fmt.Sprint("clock < ", before.UnixMicro())
	rows, err := s.chore(ctx, fmt.Sprintf("SELECT id, %s FROM %s WHERE id > %s ORDER BY id LIMIT %d",
		expired, events.TableOutcomes, quote(after), pageRows))
	if err != nil {
		return "", err
	}
	var ids []string
	for _, row := range rows {
		if number(row[1]) != 0 {
			ids = append(ids, row[0].Text)
		}
	}
	if len(rows) == pageRows {
		next = rows[pageRows-1][0].Text
	}
	return next, s.DeleteOutcomes(ctx, ids, expired)
}

// DeleteOutcomes deletes the rows of those ids that meet a condition. It locks no other row, which may be an open round's.
func (s *Server) DeleteOutcomes(ctx context.Context, ids []string, condition string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := s.chore(ctx, fmt.Sprintf("DELETE %s FROM %[1]s FORCE INDEX (PRIMARY) WHERE %s AND %s",
		events.TableOutcomes, idIn(ids), condition))
	return err
}

func idIn(ids []string) string {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = quote(id)
	}
	return "id IN (" + strings.Join(quoted, ",") + ")"
}
