// What the Node applications share.
const url = process.env.DATABASE_URL.split('?')[0];
const hasCursors = process.env.HAS_CURSORS === 'true';

const show = (label, ...values) => console.log(label, JSON.stringify(values));
const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const amounts = (orders) => orders.map((order) => order.amount);
const createdAt = (i) => new Date(Date.UTC(2024, 0, 1, (i * 13) % 50));

async function inTurn(items, act) {
  const results = [];
  for (const item of items) results.push(await act(item));
  return results;
}

async function walk(byCursor, byOffset, cursorOf = (row) => row.cursor) {
  const pages = [];
  for (let token = null; pages.length < 10; ) {
    const rows = await (hasCursors ? byCursor(token) : byOffset(20 * pages.length));
    if (rows.length === 0) break;
    pages.push(amounts(rows));
    token = cursorOf(rows.at(-1));
  }
  show('pages by cursor', pages);
}

module.exports = { url, show, times, amounts, createdAt, inTurn, walk };
