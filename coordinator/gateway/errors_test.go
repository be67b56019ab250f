package gateway_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSignalledErrorsPassThrough(t *testing.T) {
	t.Parallel()
	c := start(t, bank+`
DELIMITER //
CREATE FUNCTION raise_error(n INT) RETURNS INT DETERMINISTIC NO SQL BEGIN
	SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = n; RETURN n;
END//`, nil)
	for _, shard := range []string{"a", "b"} {
		one := connect(t, c.GatewayDSN(shard))
		one.play("BEGIN\nUPDATE account SET balance = 1 WHERE id = 1")
		for _, errno := range []int{1290, 1213, 1205, 1317, 1114} {
			one.play(fmt.Sprintf("UPDATE account SET balance = raise_error(%d) WHERE id = 2 => error %[1]d", errno))
		}
		one.play("COMMIT\nSELECT raise_error(1290) => error 1290\nSELECT balance FROM account ORDER BY id => 1;100")
	}
}

func TestAValueThatFitsInAPacketIsTaken(t *testing.T) {
	t.Parallel()
	one := connect(t, start(t, bank, nil).GatewayDSN("a"))
	one.play("BEGIN") // never committed, so that no binlog has to take the values
	const size = 34 << 20
	for _, unit := range []string{"\xff\x00\xe2'\\\"`/*_binary X'0123456789", "\x00", "'"} {
		value := bytes.Repeat([]byte(unit), size/len(unit))
		_, err := one.ExecContext(t.Context(), "REPLACE INTO note (id, data) VALUES (1, ?)", value)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(crc32.ChecksumIEEE(value)), one.ask("SELECT CRC32(data) FROM note"))
	}
}
