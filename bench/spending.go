package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/procfs"
)

// spending is processor time, in seconds, by who spent it. The servers' is all else that the machine ran.
type spending struct {
	clients, proxy, servers float64
	operations              int
}

func (l *lab) readSpending() (spending, error) {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return spending{}, fmt.Errorf("--cpu works only on Linux: %w", err)
	}
	machine, err := system.Stat()
	if err != nil {
		return spending{}, err
	}
	var s spending
	if s.clients, err = processorTime(os.Getpid()); err != nil {
		return s, err
	}
	s.proxy, err = processorTime(l.proxyPids...)
	all := machine.CPUTotal
	s.servers = all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ - s.clients - s.proxy
	return s, err
}

func processorTime(pids ...int) (total float64, _ error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		total += stat.CPUTime()
	}
	return total, nil
}

// account adds what a turn spends to s, if --cpu asks for that.
func (l *lab) account(s *spending, turn func() (operations int, _ error)) error {
	if !l.cpu {
		_, err := turn()
		return err
	}
	before, err := l.readSpending()
	if err != nil {
		return err
	}
	operations, err := turn()
	if err != nil {
		return err
	}
	after, err := l.readSpending()
	s.clients += after.clients - before.clients
	s.proxy += after.proxy - before.proxy
	s.servers += after.servers - before.servers
	s.operations += operations
	return err
}

func (s spending) String() string {
	if s.operations == 0 {
		return ""
	}
	micros := func(seconds float64) string { return count(int(max(0, seconds)*1e6/float64(s.operations) + 0.5)) }
	return strings.Join([]string{micros(s.clients), micros(s.proxy), micros(s.servers)}, " + ")
}

func (r *report) printSpending() {
	r.printf("\nMicroseconds of processor time for one operation: clients + proxy + servers.\n\n")
	r.heading()
	for _, l := range r.lines {
		if l.cells[0].spent.operations > 0 {
			r.row(l.title(), func(i int) string { return l.cells[i].spent.String() })
		}
	}
}
