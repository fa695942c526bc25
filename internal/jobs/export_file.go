package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// checkpointVersion changes whenever an earlier Riffle would misread a checkpoint. One with no version has the first.
const checkpointVersion = 1

// exportState is an export's checkpoint. The first Bytes of the output hold exactly the rows up to each segment's cursor.
type exportState struct {
	Version int `json:"version"`
	// Digest covers all that must stay the same: the cluster, the query, its columns and the format.
	Digest       string    `json:"digest"`
	Bytes        int64     `json:"bytes"`
	Rows         int64     `json:"rows"`
	FeedPosition string    `json:"feed_position,omitempty"`
	Segments     []segment `json:"segments"`
}

type segment struct {
	// Shard is a name, or empty for all.
	Shard string `json:"shard,omitempty"`
	After string `json:"after,omitempty"`
	Ended bool   `json:"ended,omitempty"`
}

// output is where all segments put their blocks of lines.
type output struct {
	// path is empty, and file nil, for a stream.
	path string
	file *os.File

	mu     sync.Mutex
	writer io.Writer
	state  exportState
}

func (o *output) partialPath() string    { return o.path + ".partial" }
func (o *output) checkpointPath() string { return o.path + ".checkpoint" }

// openFile readies the partial file for the lines that follow its checkpoint, if there is one.
func openFile(path string, restart bool) (*output, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or publishing would replace the link itself
	}
	o := &output{path: path}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; to write to a pipe or a device, leave --output out", path)
	}
	var err error
	if o.file, err = os.OpenFile(o.partialPath(), os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, err
	}
	o.writer = o.file
	if err = o.takeUp(restart); err != nil {
		return nil, errors.Join(err, o.file.Close())
	}
	return o, nil
}

// takeUp locks the partial file, and cuts it back to its checkpoint.
func (o *output) takeUp(restart bool) error {
	err := unix.Flock(int(o.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK), err == nil && !o.isStillPartial():
		return fmt.Errorf("another export is writing %s", o.path)
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", o.partialPath(), err)
	case restart:
		err = o.dropCheckpoint()
	default:
		err = o.readCheckpoint()
	}
	if err != nil {
		return err
	}
	if err = o.file.Truncate(o.state.Bytes); err != nil {
		return err
	}
	_, err = o.file.Seek(0, io.SeekEnd)
	return err
}

// isStillPartial is false if the lock's last holder has published the open file, or removed it.
func (o *output) isStillPartial() bool {
	open, openErr := o.file.Stat()
	named, namedErr := os.Stat(o.partialPath())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func (o *output) readCheckpoint() error {
	document, err := os.ReadFile(o.checkpointPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A field that does not fit is passed over, so the version is known whatever the rest has become.
	err = json.Unmarshal(document, &o.state)
	if version := o.state.Version; version != 0 && version != checkpointVersion {
		return fmt.Errorf("%s has format %d, and this Riffle reads format %d; go on with the Riffle that wrote it, or start again with --restart",
			o.checkpointPath(), version, checkpointVersion)
	} else if err != nil || len(o.state.Segments) == 0 || o.state.Bytes < 0 {
		return fmt.Errorf("%s is not a checkpoint; start again with --restart", o.checkpointPath())
	}
	info, err := o.file.Stat()
	if err == nil && info.Size() < o.state.Bytes {
		return fmt.Errorf("%s is shorter than its checkpoint says; start again with --restart", o.partialPath())
	}
	return err
}

func (o *output) dropCheckpoint() error {
	if err := os.Remove(o.checkpointPath()); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, o.syncFolder())
	}
	return nil
}

func (o *output) syncFolder() error {
	folder, err := os.Open(filepath.Dir(o.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// add writes the lines that bring a segment to a new position.
func (o *output) add(index int, reached segment, lines []byte, rows int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.writer.Write(lines); err != nil {
		o.writer = brokenWriter{err} // a part may have been written, after which no block would lie where the checkpoint says
		return err
	}
	o.state.Segments[index] = reached
	o.state.Bytes, o.state.Rows = o.state.Bytes+int64(len(lines)), o.state.Rows+int64(rows)
	return nil
}

type brokenWriter struct{ err error }

func (b brokenWriter) Write([]byte) (int, error) { return 0, b.err }

// save makes what has been written durable, and then says so in the checkpoint. Segments go on meanwhile.
func (o *output) save() error {
	o.mu.Lock()
	state := o.state
	state.Version, state.Segments = checkpointVersion, slices.Clone(state.Segments)
	o.mu.Unlock()
	document, err := json.MarshalIndent(state, "", "  ")
	if err == nil {
		err = o.file.Sync()
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(o.checkpointPath(), document, 0o600, renameio.WithTempDir(filepath.Dir(o.path)))
}

// publish gives the finished file its name. The checkpoint goes first, so a crash in between only costs the work.
func (o *output) publish() error {
	if err := errors.Join(o.file.Sync(), o.dropCheckpoint()); err != nil {
		return err
	}
	if err := os.Rename(o.partialPath(), o.path); err != nil {
		return err
	}
	return o.syncFolder()
}

// close removes a partial file that no checkpoint could make use of.
func (o *output) close(published bool) error {
	if o.file == nil {
		return nil
	}
	if _, err := os.Stat(o.checkpointPath()); !published && errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(o.partialPath()) // the error that stopped the export is the one to tell
	}
	return o.file.Close()
}
