package gateway

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

var (
	// In these, a byte of a longer character can be a backslash or a backtick.
	ambiguousCharsets = strings.Fields("big5 cp932 gb18030 gbk sjis swe7")
	// In these, ASCII is not itself.
	wideCharsets = strings.Fields("ucs2 utf16 utf16le utf32")
)

func errCharset(name string) error {
	return refuse("the gateway does not speak the character set %.32q; use utf8mb4, whatever the tables have", name)
}

func encodingOf(charset string) (events.Encoding, error) {
	switch {
	case strings.HasPrefix(charset, "utf8"), charset == "binary":
		return events.UTF8, nil
	case charset == "latin1":
		return events.Latin1, nil
	case slices.Contains(ambiguousCharsets, charset), slices.Contains(wideCharsets, charset):
		return 0, errCharset(charset)
	}
	return events.OtherEncoding, nil
}

// adoptCollation applies the one that a client named on connecting, without the help of a shard.
func (v *variables) adoptCollation(id uint16) error {
	collation, err := charset.GetCollationByID(int(id))
	if err != nil {
		return nil //nolint:nilerr // MySQL too takes its default for a collation that it does not know
	}
	for _, name := range sqltext.CharsetVariables {
		value := collation.CharsetName
		if name == "collation_connection" {
			value = collation.Name
		}
		if err := v.set(events.Setting{Name: name, Value: sqltext.Quote(value)}); err != nil {
			return err
		}
	}
	v.resultCollation = id
	return nil
}

// noteNames gives results the collation of a SET NAMES, if there was one.
func (v *variables) noteNames(assigned []events.Setting) {
	name, results := events.SettingOf(assigned, "collation_connection"), events.SettingOf(assigned, "character_set_results")
	if name == "" || results == "" {
		return
	}
	collation, err := charset.GetCollationByName(plain(name).text)
	if err == nil && collation.CharsetName == strings.TrimSuffix(plain(results).text, "mb3") {
		v.resultCollation = uint16(collation.ID)
	}
}
