package sample

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"riffle/internal/localdb"
)

// CreateSharded creates the shop across the empty databases at the URLs, in
// parallel. One URL gets all of it.
func (s Shop) CreateSharded(ctx context.Context, engine string, urls ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	for shard, address := range urls {
		group.Go(func() error { return s.create(ctx, engine, address, Part{shard, len(urls)}) })
	}
	return group.Wait()
}

func (s Shop) create(ctx context.Context, engine, address string, part Part) error {
	before, analyze := Tables(engine), "VACUUM (FREEZE, ANALYZE) countries, users, orders"
	if engine == localdb.MySQL {
		before, analyze = append(before, "SET GLOBAL local_infile = ON"), "ANALYZE TABLE countries, users, orders"
	}
	if err := localdb.Exec(ctx, address, before...); err != nil {
		return err
	}
	if err := s.Fill(ctx, engine, address, part); err != nil {
		return err
	}
	if err := localdb.Exec(ctx, address, Indexes...); err != nil {
		return err
	}
	return localdb.Exec(ctx, address, analyze)
}

// Fill loads a part of the shop into existing, empty tables.
func (s Shop) Fill(ctx context.Context, engine, address string, part Part) error {
	load := copyIn
	if engine == localdb.MySQL {
		load = loadData
	}
	for _, table := range []struct {
		name  string
		lines Lines
	}{
		{"countries", countryLines},
		{"users", s.userLines(part)},
		{"orders", s.orderLines(part, engine == localdb.MySQL)}, // InnoDB stores by id, and loads fastest so
	} {
		text := reader(table.lines)
		if err := errors.Join(load(ctx, address, table.name, text), text.Close()); err != nil {
			return fmt.Errorf("loading %s: %w", table.name, err)
		}
	}
	return nil
}

// reader produces the lines in a goroutine, which Close ends.
func reader(lines Lines) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		buffered := bufio.NewWriterSize(w, 64<<10)
		for line := range lines {
			if _, err := buffered.Write(line); err != nil {
				break
			}
		}
		w.CloseWithError(buffered.Flush())
	}()
	return r
}

func copyIn(ctx context.Context, address, table string, text io.Reader) error {
	conn, err := pgconn.Connect(ctx, address)
	if err != nil {
		return err
	}
	if err = conn.Exec(ctx, "SET TIME ZONE 'UTC'").Close(); err == nil {
		_, err = conn.CopyFrom(ctx, text, "COPY "+table+" FROM STDIN")
	}
	return errors.Join(err, conn.Close(ctx))
}

// loads numbers the readers, which go-sql-driver keeps in one registry.
var loads atomic.Int64

func loadData(ctx context.Context, address, table string, text io.Reader) error {
	name := fmt.Sprint(table, loads.Add(1))
	mysql.RegisterReaderHandler(name, func() io.Reader { return text })
	defer mysql.DeregisterReaderHandler(name)
	return localdb.Exec(ctx, address, fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s", name, table))
}
