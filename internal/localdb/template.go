package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cespare/xxhash/v2"
)

// provideData gives the server a data directory, unless it has one.
//
// Initializing takes seconds and copying does not, so the first directory of
// each flavor is kept as a template in the user's cache. Postgres servers thus
// share a system identifier, as servers restored from one backup do.
func provideData(ctx context.Context, f flavor, at paths) error {
	if _, err := os.Stat(at.data()); err == nil {
		return nil
	}
	template, err := templatePath(f)
	if err != nil {
		return initialize(ctx, f, at) // a user without a home has no cache
	}
	made, err := makeTemplate(ctx, f, at, template)
	if err != nil || made {
		return err
	}
	return copyDir(at.data(), template)
}

func templatePath(f flavor) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "riffle", "localdb")
	return filepath.Join(dir, fmt.Sprintf("%016x", xxhash.Sum64String(f.identity()))), os.MkdirAll(dir, 0o700)
}

// makeTemplate initializes the server's directory and copies it to template,
// unless that exists or another process is making it.
func makeTemplate(ctx context.Context, f flavor, at paths, template string) (made bool, err error) {
	lock, err := os.Create(template + ".lock")
	if err != nil {
		return false, err
	}
	defer lock.Close() //nolint:errcheck // nothing is written
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return false, err
	}
	if _, err := os.Stat(template); err == nil {
		return false, nil
	}
	if err := initialize(ctx, f, at); err != nil {
		return false, err
	}
	return true, copyDir(template, at.data())
}

func initialize(ctx context.Context, f flavor, at paths) error {
	if err := f.owner().Give(string(at)); err != nil {
		return err
	}
	if err := f.initialize(ctx, at); err != nil {
		return errors.Join(err, os.RemoveAll(at.data()))
	}
	return nil
}

// copyDir makes dst appear whole or not at all.
func copyDir(dst, src string) error {
	partial := dst + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(partial, os.DirFS(src)); err != nil {
		return err
	}
	return os.Rename(partial, dst)
}
