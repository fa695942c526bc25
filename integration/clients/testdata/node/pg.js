// A node-postgres application that prints what it sees.
const { Pool } = require('pg');
const Cursor = require('pg-cursor');
const { url, show, times, amounts, createdAt, inTurn, walk } = require('./shop');

const pool = new Pool({ connectionString: url });
const rows = async (...query) => (await pool.query(...query)).rows;
const newest = 'SELECT amount FROM orders ORDER BY created_at DESC';

const page = async (token = null) => (await pool.query(
  `SELECT *, riffle_cursor() AS cursor FROM orders WHERE riffle_after($1)
   ORDER BY created_at DESC LIMIT 20`, [token])).rows;

async function main() {
  await pool.query(`
    CREATE TABLE migrations (id serial PRIMARY KEY, name text UNIQUE);
    CREATE TABLE users (id bigserial PRIMARY KEY, name text, settings jsonb);
    CREATE TABLE orders (id serial PRIMARY KEY, user_id bigint REFERENCES users, amount int, created_at timestamptz);
    INSERT INTO migrations (name) VALUES ('tables')`);
  const users = await inTurn(times(16, (i) => [`user${i + 10}`, { rank: i % 3 }]),
    async (values) => (await rows('INSERT INTO users (name, settings) VALUES ($1, $2) RETURNING id', values))[0].id);
  const orders = await rows(
    'INSERT INTO orders (user_id, amount, created_at) SELECT * FROM unnest($1::bigint[], $2::int[], $3::timestamptz[]) RETURNING id',
    [times(50, (i) => users[(i * 7) % 15]), times(50, (i) => i), times(50, createdAt)]);
  const named = { name: 'order', text: 'SELECT amount, created_at FROM orders WHERE id = $1' };
  show('ids', await inTurn(orders, ({ id }) => rows(named, [id])), await rows('SELECT name, settings FROM users WHERE id = ANY($1) ORDER BY name', [users]));

  const byOffset = (offset) => rows(`${newest} LIMIT $1 OFFSET $2`, [20, offset]);
  show('pages by offset', (await Promise.all([0, 7, 45, 50].map(byOffset))).map(amounts));
  await walk(page, byOffset);
  show('counts', await rows('SELECT count(*), count(DISTINCT user_id) AS users, avg(amount) FROM orders WHERE amount > $1', [3]));
  show('eager', await rows(`SELECT name, (SELECT json_agg(amount ORDER BY amount) FROM orders WHERE user_id = u.id) AS amounts
    FROM users u ORDER BY name LIMIT 4 OFFSET 2`));

  const client = await pool.connect();
  const cursor = client.query(new Cursor(newest));
  show('streamed', await inTurn([8, 8, 8], async (n) => amounts(await cursor.read(n))));
  await cursor.close();
  await client.query('BEGIN');
  show('inside', (await client.query('DELETE FROM orders WHERE amount > $1', [9])).rowCount, (await client.query(newest)).rows);
  await client.query('ROLLBACK');
  client.release();
  show('rolled back', await rows('SELECT count(*) FROM orders'),
    await rows('INSERT INTO orders (user_id) VALUES ($1)', [999999]).catch((error) => [error.code, error.constraint]));
  await pool.end();
}

main();
