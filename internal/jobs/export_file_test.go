package jobs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOutputIsWrittenThroughALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "rows.csv"), filepath.Join(t.TempDir(), "latest.csv")
	if err := errors.Join(os.WriteFile(target, []byte("old\n"), 0o600), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	out, err := openFile(link, false)
	if err != nil {
		t.Fatal(err)
	}
	out.state.Segments = []segment{{}}
	if err := errors.Join(out.add(0, segment{Ended: true}, []byte("new\n"), 1), out.publish(), out.close(true)); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(target); string(text) != "new\n" {
		t.Errorf("the link's target holds %q, %v", text, err)
	}
}

func TestLateExportLeavesAPublishedFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	first, err := openFile(path, false)
	if err != nil {
		t.Fatal(err)
	}
	first.state.Segments = []segment{{}}
	late := &output{path: path}
	late.file, err = os.OpenFile(late.partialPath(), os.O_WRONLY, 0)
	if err := errors.Join(err, first.add(0, segment{Ended: true}, []byte("row\n"), 1), first.publish(), first.close(true)); err != nil {
		t.Fatal(err)
	}
	if late.takeUp(false) == nil {
		t.Error("the late export took the file up")
	}
	if text, err := os.ReadFile(path); errors.Join(err, late.file.Close()) != nil || string(text) != "row\n" {
		t.Errorf("the published file holds %q, %v", text, err)
	}
}
