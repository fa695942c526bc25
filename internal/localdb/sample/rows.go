// Package sample is the shop that riffle dev and the benchmark run on:
// countries, their users, and the users' orders.
package sample

import (
	"fmt"
	"iter"
	"strconv"
	"time"
)

// The default id layout, slot:10,seq:43.
const (
	slotCount = 1024
	slotShift = 43
)

const (
	ordersPerUser = 40
	timeLayout    = "2006-01-02 15:04:05.000000"
	span          = 365 * 24 * time.Hour

	// stride is a prime above any number of orders, so multiplying by it permutes them.
	stride = 2654435761
)

var (
	epoch     = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	statuses  = []string{"paid", "paid", "paid", "shipped", "shipped", "new", "refunded"}
	products  = []string{"desk lamp", "kettle", "notebook", "rain jacket", "headphones", "bicycle bell", "chess set", "frying pan"}
	countries = [][2]string{
		{"BR", "Brazil"}, {"CA", "Canada"}, {"DE", "Germany"}, {"FR", "France"},
		{"IN", "India"}, {"JP", "Japan"}, {"NG", "Nigeria"}, {"US", "United States"},
	}
)

// The sizes of the smallest and the largest Shop.
const MinOrders, MaxOrders = 1000, 1_000_000_000

// Shop is a data set whose every row follows from these fields. Users and
// orders are numbered from 0, and the orders spread evenly over one year.
type Shop struct {
	Orders int
	// Scattered stores the orders in an order unrelated to their times.
	Scattered bool
}

// Part is the share of the rows that one shard of several holds.
type Part struct{ Shard, Of int }

// Whole is all the rows, as one unsharded database holds them.
var Whole = Part{Shard: 0, Of: 1}

// FirstID returns the lowest id of the part, with the slots split evenly as Riffle splits them.
func (p Part) FirstID() int64 { return int64(p.Shard*slotCount/p.Of) << slotShift }

// EndID returns the first id beyond the part.
func (p Part) EndID() int64 { return Part{p.Shard + 1, p.Of}.FirstID() }

func (p Part) holds(id int64) bool { return p.FirstID() <= id && id < p.EndID() }

// ShardOf returns which of that many shards holds the id.
func ShardOf(id int64, shards int) int { return ((int(id>>slotShift)+1)*shards - 1) / slotCount }

// Users returns the number of users.
func (s Shop) Users() int { return s.Orders / ordersPerUser }

// UserID returns the id of a user. Consecutive users lie in distant slots.
func (s Shop) UserID(user int) int64 { return int64(user*633%slotCount)<<slotShift | int64(user+1) }

// OrderID returns the id of an order, which has its user's slot.
func (s Shop) OrderID(order int) int64 {
	return s.buyer(order)>>slotShift<<slotShift | int64(order+1)
}

// OrderTime returns when an order was placed. No two orders share a time.
func (s Shop) OrderTime(order int) string {
	if s.Scattered {
		return s.Time(order * stride % s.Orders)
	}
	return s.Time(order)
}

// Time returns the time, in UTC, that has the given number of orders before it.
func (s Shop) Time(earlier int) string {
	gap := (span / time.Duration(s.Orders)).Truncate(time.Millisecond)
	return epoch.Add(time.Duration(earlier) * gap).Format(timeLayout)
}

func (s Shop) buyer(order int) int64 { return s.UserID(draw(order, 1, s.Users())) }

// draw returns a number below limit that looks random but depends only on its arguments.
func draw(row int, column uint64, limit int) int {
	x := (uint64(row)<<3 | column) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return int((x ^ x>>32) % uint64(limit))
}

// Lines is rows as tab-separated text, which COPY and LOAD DATA both read. Each line is borrowed.
type Lines = iter.Seq[[]byte]

func countryLines(yield func([]byte) bool) {
	for _, country := range countries {
		if !yield(fmt.Appendf(nil, "%s\t%s\n", country[0], country[1])) {
			return
		}
	}
}

func (s Shop) userLines(part Part) Lines {
	return func(yield func([]byte) bool) {
		for user := range s.Users() {
			id, country := s.UserID(user), countries[draw(user, 2, len(countries))][0]
			if part.holds(id) && !yield(fmt.Appendf(nil, "%d\tuser %d\t%s\n", id, user+1, country)) {
				return
			}
		}
	}
}

// orderLines yields the part's orders by number or, if byID is set, by id.
func (s Shop) orderLines(part Part, byID bool) Lines {
	return func(yield func([]byte) bool) {
		runs := make([][]int32, slotCount)
		for order := range s.Orders {
			id, run := s.OrderID(order), 0
			if byID {
				run = int(id >> slotShift)
			}
			if part.holds(id) {
				runs[run] = append(runs[run], int32(order))
			}
		}
		var line []byte
		for _, run := range runs {
			for _, order := range run {
				if line = s.appendOrder(line[:0], int(order)); !yield(line) {
					return
				}
			}
		}
	}
}

func (s Shop) appendOrder(line []byte, order int) []byte {
	cents := 100 + draw(order, 3, 50_000)
	line = append(strconv.AppendInt(line, s.OrderID(order), 10), '\t')
	line = append(strconv.AppendInt(line, s.buyer(order), 10), '\t')
	return fmt.Appendf(line, "%s\t%d.%02d\t%s\t%s\n", statuses[draw(order, 4, len(statuses))],
		cents/100, cents%100, products[draw(order, 5, len(products))], s.OrderTime(order))
}
