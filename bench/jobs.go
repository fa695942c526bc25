package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"riffle/internal/child"
	"riffle/internal/localdb/sample"
)

// keyedPayment is a one-row INSERT with a new idempotency key, which is a mere comment to the one database.
func keyedPayment(shop sample.Shop) operation {
	return ask(func(c *client) statement {
		s := payment(c, randomUser(c, shop))
		s.sql = "/* riffle_once='" + rand.Text() + "' */ " + s.sql
		return s
	})
}

// exportSeconds times riffle export of a query to a CSV file, from the start of the process to its end.
func exportSeconds(query string) func(context.Context, *lab, workload) (float64, error) {
	return func(ctx context.Context, l *lab, _ workload) (float64, error) {
		path := filepath.Join(l.scratch, "export.csv")
		var samples []float64
		for range l.rounds {
			began := time.Now()
			if _, err := child.Run(child.Command(ctx, nil, l.riffle, "export", "--config", l.proxy.config, "--output", path, query)); err != nil {
				return 0, err
			}
			samples = append(samples, time.Since(began).Seconds())
		}
		lines, err := countLines(path)
		if err == nil && lines != 1+l.rows {
			err = fmt.Errorf("it wrote %d lines for %d rows", lines, l.rows)
		}
		return median(samples), errors.Join(err, os.Remove(path))
	}
}

type lineCounter int

func (n *lineCounter) Write(text []byte) (int, error) {
	*n += lineCounter(bytes.Count(text, []byte{'\n'}))
	return len(text), nil
}

func countLines(path string) (int, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	var lines lineCounter
	_, err = io.Copy(&lines, file)
	return int(lines), errors.Join(err, file.Close())
}
