package main

import "testing"

func TestSpendingGoesToWhoSpentIt(t *testing.T) {
	const worked = 0.05
	l := &lab{options: options{cpu: true}}
	var spent spending
	err := l.account(&spent, func() (int, error) {
		start, err := l.readSpending()
		for now := start; err == nil && now.clients-start.clients < worked; {
			now, err = l.readSpending()
		}
		return 2, err
	})
	if err != nil || spent.clients < worked || spent.proxy != 0 || spent.operations != 2 {
		t.Errorf("got %#v, %v", spent, err)
	}
	if got, want := (spending{0.004, 0.01, 2.5, 2}).String(), "2,000 + 5,000 + 1,250,000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
