package clients

import (
	"fmt"
	"strings"
	"time"
)

// transcript is what a Go application prints.
type transcript struct{ strings.Builder }

func (out *transcript) show(values ...any) { _, _ = fmt.Fprintln(out, values...) }

const userCount, orderCount = 16, 50

func createdAt(order int) time.Time {
	return time.Date(2024, 1, 1, order*13%orderCount, 0, 0, 0, time.UTC)
}

// ownerOf leaves the last user without orders.
func ownerOf(order int) int { return order * 7 % (userCount - 1) }
