// Command bench measures Riffle beside one database, its peers, and the shards
// asked directly. docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

const (
	randomOrder = "random"
	timeOrder   = "time"

	maxShards, maxClients = 64, 1000
)

type options struct {
	engine, order, only        string
	clients                    []int
	rows, shardCount, poolSize int
	rounds, merges             int
	cacheMiB, memoryMiB        int
	duration, timeout          time.Duration
	durable, tls, cpu          bool
	list, schema               bool
	dir, riffle                string
	chart, profile, against    string
	peers                      []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:          "bench",
		Short:        "Measure Riffle beside one database, its peers, and the shards asked directly",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), o, cmd.OutOrStdout()) },
	}
	f := cmd.Flags()
	f.StringVar(&o.engine, "engine", localdb.Postgres, "postgres or mysql")
	f.IntVar(&o.rows, "rows", 4_000_000, "orders in all")
	f.IntVar(&o.shardCount, "shards", 4, "number of shards")
	f.StringVar(&o.order, "order", randomOrder, "how the orders lie on disk: random or time")
	f.IntSliceVar(&o.clients, "clients", []int{8}, "concurrent clients in throughput workloads; a list such as 1,8,256 times each")
	f.IntVar(&o.poolSize, "pool", 32, "Riffle's connections to each shard")
	f.BoolVar(&o.tls, "tls", false, "encrypt the connections of clients, and those to the shards")
	f.DurationVar(&o.duration, "duration", 2*time.Second, "length of one turn in throughput workloads")
	f.IntVar(&o.rounds, "rounds", 3, "turns for each contender")
	f.DurationVar(&o.timeout, "timeout", 30*time.Minute, "limit for one workload")
	f.StringVar(&o.only, "only", "", "run the workloads whose name matches this `regexp`")
	f.StringVar(&o.against, "against", "", "beside Riffle and one database, run the contenders that match this `regexp`")
	f.BoolVar(&o.list, "list", false, "print the workloads' names and exit")
	f.IntVar(&o.merges, "merges", 200, "concurrent merges in the memory workload")
	f.IntVar(&o.memoryMiB, "memory", 256, "Riffle's memory budget in `MiB`")
	f.IntVar(&o.cacheMiB, "cache", 2048, "buffer cache of the one database, and of all shards together, in `MiB`")
	f.BoolVar(&o.durable, "durable", false, "sync commits to disk")
	f.StringVar(&o.dir, "dir", "", "keep the loaded data in this `directory`, and use it again")
	f.StringVar(&o.riffle, "riffle", "bin/riffle", "the riffle `binary`")
	f.StringVar(&o.chart, "chart", "", "draw latency against page depth into this SVG `file`")
	f.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of Riffle for each workload into this `directory`")
	f.BoolVar(&o.cpu, "cpu", false, "also print the processor time of an operation, by who spent it")
	f.StringArrayVar(&o.peers, "peer", nil, "a further contender, as `name=URL`; it is loaded and written to")
	f.BoolVar(&o.schema, "schema", false, "print the tables that a peer needs and exit")
	return cmd
}

func (o options) check() error {
	switch {
	case o.engine != localdb.Postgres && o.engine != localdb.MySQL:
		return fmt.Errorf("--engine is %q; write postgres or mysql", o.engine)
	case o.order != randomOrder && o.order != timeOrder:
		return fmt.Errorf("--order is %q; write random or time", o.order)
	case o.rows < sample.MinOrders || o.rows > sample.MaxOrders:
		return fmt.Errorf("--rows must be from %d to %d", sample.MinOrders, sample.MaxOrders)
	case o.shardCount < 2 || o.shardCount > maxShards:
		return fmt.Errorf("--shards must be from 2 to %d", maxShards)
	case len(o.clients) == 0 || slices.Min(o.clients) < 1 || slices.Max(o.clients) > maxClients:
		return fmt.Errorf("--clients must be from 1 to %d", maxClients)
	case min(o.rounds, o.poolSize, o.merges, o.cacheMiB, o.memoryMiB) < 1 || min(o.duration, o.timeout) <= 0:
		return errors.New("--rounds, --pool, --merges, --cache, --memory, --duration and --timeout must be above 0")
	}
	for _, peer := range o.peers {
		if name, address, _ := strings.Cut(peer, "="); name == "" || !strings.HasPrefix(address, o.engine+"://") {
			return fmt.Errorf("--peer must have the form name=%s://user:password@host:port/database", o.engine)
		}
	}
	return nil
}

func (o options) shop() sample.Shop {
	return sample.Shop{Orders: o.rows, Scattered: o.order == randomOrder}
}

func (o options) selectedWorkloads() ([]workload, error) {
	only, err := regexp.Compile("(?i)" + o.only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	var selected []workload
	for _, w := range workloads(o) {
		if only.MatchString(w.name) {
			selected = append(selected, w)
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("no workload matches %q; --list prints their names", o.only)
	}
	return selected, nil
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	selected, err := o.selectedWorkloads()
	if err != nil {
		return err
	}
	r := &report{out: out, goals: goals(o)}
	switch {
	case o.list:
		for _, w := range selected {
			r.printf("%s\n", w.name)
		}
		return r.err
	case o.schema:
		r.printf("%s;\n", strings.Join(peerSchema(o.engine), ";\n"))
		return r.err
	}

	l, err := startLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	setting := fmt.Sprintf("%s, %s orders in %s order on %d shards, %d cores", l.version, count(o.rows), o.order, o.shardCount, runtime.NumCPU())
	if o.tls {
		setting += ", TLS"
	}
	r.printf("%s, medians of %d rounds.\n", setting, o.rounds)
	r.begin(l.contenders)
	chart := chart{subtitle: setting}
	// The fewest clients go first, before the servers hold the connections of the most.
	for pass, clients := range slices.Compact(slices.Sorted(slices.Values(o.clients))) {
		for _, w := range selected {
			if pass > 0 && (w.meter != throughput || w.custom != nil) {
				continue
			}
			lines := l.measure(ctx, w, clients)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			r.add(lines)
			if w.depth > 0 && !w.prepared {
				chart.add(w.depth, l.contenders, lines[0])
			}
		}
	}
	if o.cpu {
		r.printSpending()
	}
	if o.chart != "" {
		err = chart.save(o.chart)
	}
	return errors.Join(r.end(), err)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
