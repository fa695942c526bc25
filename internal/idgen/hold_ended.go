package idgen

import (
	"time"

	"riffle/internal/bug"
)

// sweep drops the holds of Riffles that have ended, so that they do not pile up. Any that it misses go when they are in the way.
func (c *counter) sweep() {
	_ = bug.Catch(func() error {
		holds, _ := c.knownHolds()
		for riffle := range holds {
			c.unless(nil).dropIfEnded(riffle)
		}
		return nil
	})
}

// dropIfEnded removes the hold of a Riffle that is on no roster. That one may only be cut off: then it vouches for its hold
// before it sends another id, and so either keeps this from happening or learns of it.
func (c errand) dropIfEnded(riffle string) (dropped bool) {
	before := c.known.Load()
	if riffle == c.name || !c.hasEnded(riffle) {
		return false
	}
	_, err := c.updateLedger(func(l *ledger) error {
		if dropped = l.Run == before.Run && l.Holds[riffle] == before.Holds[riffle]; dropped {
			l.Floor = max(l.Floor, l.Holds[riffle].last())
			l.setHold(riffle, hold{})
		}
		return nil
	})
	return dropped && err == nil
}

// A voucher says that this Riffle's hold has covered its ids of one run, from one of them on, since they were reserved.
// That stays true until it begins another term on a roster.
type voucher struct {
	termsBegun uint64
	run, from  int64
}

func (v *voucher) covers(l leg) bool { return l.run > v.run || l.run == v.run && l.first >= v.from }

// vouch returns a voucher that is good for so many terms.
func (c errand) vouch(termsBegun uint64) (*voucher, error) {
	if v := c.voucher.Load(); v != nil && v.termsBegun >= termsBegun {
		return v, nil
	}
	v, asked := &voucher{termsBegun: termsBegun}, time.Now()
	l, err := c.updateLedger(func(l *ledger) error {
		v.run, v.from = l.Run, l.Reserved+1
		if own, held := l.Holds[c.name]; held {
			v.from = own.From
			own.Vouched++
			l.setHold(c.name, own)
		}
		return nil
	})
	if err == nil {
		err = c.lock()
	}
	if err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	c.learn(l, asked)
	c.voucher.Store(v)
	return v, nil
}
