package child

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Owner is the user that a child runs as. Nil stands for the current user.
type Owner syscall.Credential

// Unprivileged returns who runs a program that refuses to run as root:
// "nobody" if we are root, and otherwise nil.
func Unprivileged() (*Owner, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("the server refuses to run as root: %w; add that user, or run as another", err)
	}
	uid, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.Atoi(nobody.Gid)
	return &Owner{Uid: uint32(uid), Gid: uint32(gid)}, err
}

// Give hands the directory at the absolute path dir, and all in it, to the owner.
// Parents inside the temporary directory, such as a test's, are made passable.
// Any other closed parent is an error.
func (o *Owner) Give(dir string) error {
	if o == nil {
		return nil
	}
	for parent := filepath.Dir(dir); parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if err := o.pass(parent); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(o.Uid), int(o.Gid))
	})
}

func (o *Owner) pass(dir string) error {
	const othersMayPass = 0o001
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode()&othersMayPass != 0 || info.Sys().(*syscall.Stat_t).Uid == o.Uid {
		return nil
	}
	if !strings.HasPrefix(dir, filepath.Clean(os.TempDir())+string(filepath.Separator)) {
		return fmt.Errorf("under root the server runs as nobody, who cannot enter %s; choose a directory elsewhere, such as in /var/tmp", dir)
	}
	return os.Chmod(dir, info.Mode()|othersMayPass)
}
