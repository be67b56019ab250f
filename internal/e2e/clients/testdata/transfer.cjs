const assert = require('node:assert/strict');
const mysql = require('mysql2/promise');

async function main() {
  const login = {user: 'app', password: process.env.MYSQL_PWD, database: 'a'};
  const pool = mysql.createPool({
    ...login, host: process.env.MYSQL_HOST, port: process.env.MYSQL_TCP_PORT, multipleStatements: true, timezone: 'Z',
  });
  const c = await pool.getConnection();
  for (const end of ['rollback', 'changeUser', 'commit']) {
    await c.beginTransaction();
    await c.execute('UPDATE account SET balance = balance - ? WHERE id = ?', [30, 1]);
    const [credit] = await c.query('UPDATE b.account SET balance = balance + ?', [30]);
    assert.equal(credit.changedRows, 1);
    await (end === 'changeUser' ? c.changeUser(login) : c[end]());
  }

  const note = {body: "it's \\ 😀", data: Buffer.from([0, 255, 39]), at: new Date('2030-01-02T03:04:05.678Z'), amount: '1.50'};
  const [inserted] = await c.execute('INSERT INTO note (body, data, at, amount) VALUES (?, ?, ?, ?)', Object.values(note));
  assert.equal(inserted.insertId, 1);
  for (const how of ['query', 'execute']) {
    const [rows, fields] = await c[how]('SELECT body, data, at, amount FROM note WHERE id = ?', [1]);
    assert.deepEqual(rows, [note]);
    assert.equal(fields[0].schema, 'a');
  }
  assert.deepEqual((await c.execute('SELECT ? + 1 AS n', [1.5]))[0], [{n: 2.5}]);
  assert.deepEqual((await c.query('SELECT 1 AS x; SELECT balance FROM b.account'))[0], [[{x: 1}], [{balance: 130}]]);
  await assert.rejects(c.changeUser({...login, password: 'wrong'}), {errno: 1045});
  await pool.end();
}

main().catch(error => { console.error(error); process.exit(1); });
