package child

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const logVariable = "CHILD_TEST_LOG"

// TestMain lets the test binary play a parent that is about to be killed.
func TestMain(m *testing.M) {
	log := os.Getenv(logVariable)
	if log == "" {
		os.Exit(m.Run())
	}
	owner, err := Unprivileged()
	if err != nil {
		panic(err)
	}
	p, err := Start(context.Background(), Program{Argv: []string{"sleep", "30"}, Log: log, Owner: owner},
		func(context.Context) error { return nil })
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Pid())
	time.Sleep(30 * time.Second)
}

func TestChildDiesWithItsParent(t *testing.T) {
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), logVariable+"="+filepath.Join(t.TempDir(), "log"))
	out, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(out), &pid); err != nil {
		t.Fatal(err)
	}
	if !running(pid) {
		t.Fatal("the child does not run")
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // reports the kill
	for deadline := time.Now().Add(10 * time.Second); running(pid); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the child outlived its parent")
		}
	}
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	const zombie = "(sleep) Z"
	return err == nil && !strings.Contains(string(stat), zombie)
}
