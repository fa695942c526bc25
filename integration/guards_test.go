package integration

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"riffle/integration/testbed"
)

const (
	everyParcel = "price >= 0"
	oneSender   = "customer_id = #{customer 2}"
)

func pageOf(filter, paging string) string {
	return "SELECT id, riffle_cursor() FROM parcels WHERE " + filter + " AND " + paging + " ORDER BY delivered_at DESC LIMIT 4"
}

// cursorAfter returns the quoted cursor of a page's last row.
func cursorAfter(t *testing.T, c *testbed.Conn, sql string) string {
	t.Helper()
	rows := c.Rows(sql)
	if len(rows) == 0 {
		t.Fatalf("%s\n  no rows", sql)
	}
	last := rows[len(rows)-1]
	return testbed.Quote(last[len(last)-1])
}

func firstCursor(t *testing.T, c *testbed.Conn, filter string) string {
	t.Helper()
	return cursorAfter(t, c, pageOf(filter, "riffle_after(NULL)"))
}

func after(token string) string { return "riffle_after(?{" + token + "})" }

// wantPage checks that the first column of a query's rows is the ids of one page of four, in pageOf's order.
func wantPage(t *testing.T, pair testbed.Pair, sql, filter string, offset int) {
	t.Helper()
	want := pair.Oracle.Rows(fmt.Sprintf("SELECT id FROM parcels WHERE %s ORDER BY delivered_at DESC, id DESC LIMIT 4 OFFSET %d", filter, offset))
	for _, mode := range plainAndPrepared {
		var got [][]string
		for _, row := range pair.Riffle.Must(sql, mode).Rows {
			got = append(got, row[:1])
		}
		if err := testbed.DiffRows(got, want); err != nil {
			t.Errorf("%s\n  %s: %v", testbed.Inline(sql), mode, err)
		}
	}
}

func TestForeignCursors(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		token := firstCursor(t, c, everyParcel)
		bare := strings.Trim(token, "'")
		forged := []string{"x", "'; SELECT 1; --", bare[1:], bare[:len(bare)-2], bare + bare, strings.Repeat("A", 100_000)}
		for i := 0; i < len(bare)-1; i += 3 {
			forged = append(forged, bare[:i]+map[bool]string{true: "b", false: "a"}[bare[i] == 'a']+bare[i+1:])
		}
		for _, text := range forged {
			c.WantState(pageOf(everyParcel, after(testbed.Quote(text))), "22023")
		}
		for _, other := range []string{
			"parcels WHERE %s ORDER BY delivered_at",
			"parcels WHERE %s ORDER BY sent_at DESC",
			"parcels WHERE %s ORDER BY delivered_at DESC, weight",
			"customers WHERE %s ORDER BY joined DESC",
		} {
			c.WantState("SELECT id FROM "+fmt.Sprintf(other, after(token))+" LIMIT 4", "22023")
		}
	})
}

func TestCursorHidesItsKey(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		token := bed.Connect(t).Value("SELECT riffle_cursor() FROM parcels ORDER BY state DESC LIMIT 1")
		decoded, _ := base64.RawURLEncoding.DecodeString(token)
		if strings.Contains(token+string(decoded), "signed") {
			t.Errorf("the cursor %s shows its row's state", token)
		}
	})
}

func TestCursorRanges(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		c := pair.Riffle
		narrow := firstCursor(t, c, oneSender)
		wantPage(t, pair, pageOf(oneSender, after(narrow)), oneSender, 4)
		wantPage(t, pair, pageOf(oneSender+" AND price >= 0", after(narrow)), oneSender, 4)
		// A cursor of the whole table, on the same row, serves a statement that reads less.
		wide := cursorAfter(t, c, "SELECT riffle_cursor() FROM parcels WHERE customer_id + 0 = #{customer 2} ORDER BY delivered_at DESC LIMIT 4")
		wantPage(t, pair, pageOf(oneSender, after(wide)), oneSender, 4)
		c.Exec(pageOf(oneSender, "riffle_after_id(#{parcel 2})"))

		wantRejections := func() {
			for _, wider := range []string{
				everyParcel,
				"customer_id = ?{customer 6}", // another slot of the same shard
				"customer_id = ?{customer 3}",
				"customer_id IN (?{customer 2}, ?{customer 6})",
				"customer_id >= ?{customer 2}",
				"(" + oneSender + " OR weight = 1)",
			} {
				c.WantState(pageOf(wider, after(narrow)), "42501")
			}
			c.WantState(pageOf(everyParcel, "riffle_before("+narrow+")"), "42501")
			c.WantState(pageOf(oneSender, "riffle_after_id(?{parcel 6})"), "42501")
			c.WantState(pageOf(oneSender, "riffle_after_id(?{parcel 1})"), "42501")
			c.WantState(pageOf(oneSender, after("'garbled'")), "22023")
		}
		wantRejections() // a shard describes each statement when it is first prepared
		defer bed.LockAllBut(t, testbed.NoShard, "parcels")()
		wantRejections()
	})
}

func TestAnchors(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		for _, filter := range []string{everyParcel, oneSender} {
			ids := pair.Oracle.Rows("SELECT id FROM parcels WHERE " + filter + " ORDER BY delivered_at DESC, id DESC")
			for _, i := range []int{0, len(ids) / 2, len(ids) - 3, len(ids) - 1} { // NULL keys lie at one end
				wantPage(t, pair, pageOf(filter, "riffle_after_id(?{"+ids[i][0]+"})"), filter, i+1)
			}
		}
		pair.Riffle.WantState(pageOf(everyParcel, fmt.Sprintf("riffle_after_id(%d)", testbed.ID(700, 999_999))), "22023")
	})
}

func TestPagingForms(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		c := pair.Riffle
		token := firstCursor(t, c, everyParcel)
		paging := after(token)
		for _, form := range []string{
			"((" + paging + "))",
			paging + " = TRUE",
			"(" + paging + ")" + bed.Engine.Pick(" = true", " = 1"),
			"Riffle_After(CAST(?{" + token + "} AS " + bed.Engine.Pick("text", "CHAR") + "))",
			"(weight IS NULL OR weight >= 0) AND (" + paging + " AND 1 = 1)",
		} {
			wantPage(t, pair, pageOf(everyParcel, form), everyParcel, 4)
		}
		const order = " ORDER BY delivered_at DESC LIMIT 4"
		for _, sql := range []string{
			"SELECT p.id, p.label FROM parcels AS p WHERE " + paging + " ORDER BY p.delivered_at DESC LIMIT 4",
			"SELECT id, delivered_at AS d, (riffle_cursor()) AS c FROM parcels WHERE " + paging + " ORDER BY d DESC LIMIT 4",
			"SELECT DISTINCT id, delivered_at, riffle_cursor() FROM parcels WHERE " + paging + order,
			"SELECT id, riffle_cursor() FROM parcels WHERE " + paging + " GROUP BY id, riffle_cursor()" + order,
			"SELECT page.id, page.c FROM (SELECT id, delivered_at, riffle_cursor() AS c FROM parcels WHERE " + paging + order +
				") page ORDER BY page.delivered_at DESC, page.id DESC",
		} {
			wantPage(t, pair, sql, everyParcel, 4)
		}
		wantPage(t, pair, pageOf(everyParcel, "riffle_before("+cursorAfter(t, c, pageOf(everyParcel, paging))+")"), everyParcel, 3)

		for _, refused := range []string{
			pageOf(everyParcel, "(weight = 1 OR "+paging+")"),
			pageOf(everyParcel, "NOT "+paging),
			pageOf(everyParcel, paging) + " OFFSET 4",
			"SELECT id FROM parcels WHERE " + paging + " LIMIT 4",
			"SELECT riffle_cursor() FROM parcels LIMIT 4",
			"UPDATE wallets SET coins = coins WHERE " + paging,
		} {
			c.WantState(refused, "0A000")
		}
	})
}

func TestCursorSurvivesItsRow(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		last := pair.Riffle.Rows(pageOf(everyParcel, "riffle_after('')"))[3]
		pair.Exec("BEGIN", "DELETE FROM parcels WHERE id = "+last[0])
		wantPage(t, pair, pageOf(everyParcel, after(testbed.Quote(last[1]))), everyParcel, 3)
		pair.Exec("ROLLBACK")
	})
}

func TestCursorLimits(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		older := firstCursor(t, pair.Riffle, everyParcel)
		c := bed.StartRiffle(t, "cursor: {ttl: 1s, max_page_size: 50}").Connect(t)
		pair.Riffle = c
		wantPage(t, pair, pageOf(everyParcel, after(older)), everyParcel, 4)
		brief := firstCursor(t, c, everyParcel)

		const listing = "SELECT id, riffle_cursor() FROM parcels ORDER BY delivered_at DESC"
		c.WantState(listing+" LIMIT ?{51}", "54000")
		for sql, want := range map[string]int{listing + " LIMIT 50": 50, listing: testbed.Parcels, "SELECT id FROM parcels ORDER BY id LIMIT 51": 51} {
			if got := len(c.Rows(sql)); got != want {
				t.Errorf("%s\n  got %d rows, want %d", sql, got, want)
			}
		}
		time.Sleep(2100 * time.Millisecond)
		c.WantState(pageOf(everyParcel, after(brief)), "72000")
	})
}
